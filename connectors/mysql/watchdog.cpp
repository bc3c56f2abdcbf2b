#include "connectors/mysql/watchdog.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <utility>

#include "connectors/mysql/row_session.hpp"

namespace sluice::mysql {
namespace {

uint64_t bytes_moved(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  return info.tcpi_bytes_acked + info.tcpi_bytes_received;
}

}  // namespace

bool still_runs(const Session& session) {
  constexpr unsigned patience_seconds = 5;
  if (session.id().empty()) return false;
  // A statement that waits on the network while the client waits too is going nowhere.
  const Aside answer = ask_aside(session.endpoint(), session.host(), patience_seconds,
                                 "SELECT 1 FROM information_schema.PROCESSLIST WHERE COMMAND <> "
                                 "'Sleep' AND IFNULL(STATE, '') NOT IN "
                                 "('Sending to client', 'Receiving from client', 'Writing to net', "
                                 "'Reading from net', 'Reading file') AND ID = " +
                                     session.id());
  // A server that refuses to say is at least there.
  return answer == Aside::Rows || answer == Aside::Refused;
}

Watchdog::Watchdog(Session& session, int socket)
    : watcher_([&session, socket](const std::stop_token& call_ended) {
        constexpr int64_t second = 1000;
        uint64_t moved = bytes_moved(socket);
        for (int64_t silent = 1; pause(call_ended, second); ++silent) {
          if (const uint64_t now = bytes_moved(socket); std::exchange(moved, now) != now)
            silent = 0;
          if (silent < session.stall_seconds()) continue;
          silent = 0;
          // The answer of a statement that has just ended gets a moment to arrive.
          if (still_runs(session) || !pause(call_ended, second) || bytes_moved(socket) != moved)
            continue;
          session.note_stall();
          shutdown(socket, SHUT_RDWR);
          return;
        }
      }) {}

}  // namespace sluice::mysql
