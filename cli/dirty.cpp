#include <fcntl.h>
#include <fmt/core.h>

#include <cstdio>

#include "cli/commands.hpp"
#include "cli/dirty_export.hpp"
#include "cli/output.hpp"
#include "cli/stored_runs.hpp"
#include "config/file.hpp"
#include "records/error.hpp"

namespace sluice {

ExitStatus dirty_command(const std::string& run, DirtyFormat format, const std::string& output) {
  const auto store = open_settled_store();
  const RunRecord record = require_run(*store, run);
  std::optional<File> file;
  if (!output.empty()) file.emplace(output, O_WRONLY | O_CREAT | O_TRUNC);
  export_dirty_rows(store->dirty_rows(run), format, [&](std::string_view text) {
    file ? file->write(text) : print_result(text);
    if (std::ferror(stdout) != 0) throw Error(Fault::Failed, "cannot write to the standard output");
  });
  if (record.replayed_by) {
    print_note(fmt::format("Run {} has taken these rows to replay them", *record.replayed_by));
  }
  return ExitStatus::Success;
}

}  // namespace sluice
