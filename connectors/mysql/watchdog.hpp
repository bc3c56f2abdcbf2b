#pragma once

#include <thread>

#include "connectors/mysql/session.hpp"

namespace sluice::mysql {

/// Whether the server, asked on another connection, may still be working on the session's
/// statement.
bool still_runs(const Session& session);

/// While it lives, a socket that goes silent while its statement no longer runs is shut down, and
/// the session fails as stalled.
class Watchdog {
 public:
  Watchdog(Session& session, int socket);

 private:
  std::jthread watcher_;
};

}  // namespace sluice::mysql
