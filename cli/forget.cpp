#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/foreground.hpp"
#include "cli/output.hpp"
#include "cli/process.hpp"
#include "cli/stored_runs.hpp"
#include "records/error.hpp"

namespace sluice {

ExitStatus forget_command(const std::string& run) {
  const std::stop_token stop = stop_on_signals();
  const auto store = open_settled_store();
  const RunRecord record = require_run(*store, run);
  if (!record.started) throw Error(Fault::Invalid, "run " + run + " has never started");
  LoadedJob job = reload(store->job_text(run), record.label);
  // First, since a run that has lost only some of its progress rows must never resume.
  if (!store->forget(run)) {
    throw Error(Fault::Invalid, fmt::format("run {} has not ended; cancel it first", run));
  }
  RunOptions options{.run = run,
                     .observer = console_observer(job),
                     .purpose = Purpose::Forget,
                     .journal = store->journal(run)};
  if (!options.journal.empty()) {
    const Report report = run_unrecorded(std::move(job), std::move(options), stop);
    if (report.status != Outcome::Succeeded) {
      throw Error(Fault::Failed,
                  fmt::format("run {} can no longer resume, but is not cleaned up, so forget it "
                              "again: {}",
                              run, full_error(report)));
    }
  }
  print_note(fmt::format("Run {} is forgotten. The rows that it committed stay", run));
  return ExitStatus::Success;
}

}  // namespace sluice
