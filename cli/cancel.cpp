#include <fmt/core.h>

#include <thread>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/stored_runs.hpp"
#include "records/error.hpp"
#include "service/endings.hpp"

namespace sluice {

using namespace std::chrono_literals;

ExitStatus cancel_command(const std::string& run) {
  const auto store = open_settled_store();
  RunRecord record = require_run(*store, run);
  if (record.ended && record.state != RunState::Cancelled) {
    throw Error(Fault::Invalid, fmt::format("run {} has already {}", run, to_string(record.state)));
  }
  cancel_run(*store, run);

  const auto deadline = std::chrono::steady_clock::now() + 10s;
  while (!(record = require_run(*store, run)).ended &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(20ms);
    settle_abandoned_runs(*store);
  }
  print_result(describe(record));
  return record.state == RunState::Cancelled ? ExitStatus::Success : ExitStatus::Failed;
}

}  // namespace sluice
