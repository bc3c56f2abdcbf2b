#pragma once

#include <memory>

#include "connectors/mysql/session.hpp"
#include "records/zone.hpp"

namespace sluice::mysql {

/// The zone in which a session shows `TIMESTAMP` values.
struct SessionZone {
  std::shared_ptr<const Zone> rules;
  int current_offset = 0;
  bool repeats_readings = false;  ///< Its clocks were at some time set back.
};

/// Asks the server for the rules themselves: its name for them may be only `SYSTEM` or `CST`.
SessionZone learn_zone(Session& session);

}  // namespace sluice::mysql
