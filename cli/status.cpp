#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/stored_runs.hpp"
#include "monitoring/display.hpp"

namespace sluice {
namespace {

constexpr size_t dirty_rows_shown = 10;

}  // namespace

ExitStatus status_command(const std::string& run, bool as_json) {
  const auto store = open_settled_store();
  const RunRecord record = require_run(*store, run);
  if (as_json) {
    print_result(run_json(record));
    return ExitStatus::Success;
  }
  std::string text = describe(record);
  if (record.label.name) text += fmt::format("name: {}\n", *record.label.name);
  text +=
      fmt::format("from: {}\nsubmitted: {}\n", record.label.origin, to_string(record.submitted));
  if (record.label.replay_of) text += fmt::format("replay of: {}\n", *record.label.replay_of);
  if (record.replayed_by) text += fmt::format("replayed by: {}\n", *record.replayed_by);
  const DirtyFeed rows = store->dirty_rows(run);
  std::optional<DirtyRow> row;
  for (size_t shown = 0; shown < dirty_rows_shown && (row = rows()); ++shown) {
    text += fmt::format("dirty: {}: {}\n", describe_fault(*row), describe_values(*row));
  }
  print_result(printable(text));
  return ExitStatus::Success;
}

}  // namespace sluice
