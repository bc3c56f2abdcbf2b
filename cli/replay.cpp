#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/foreground.hpp"
#include "cli/output.hpp"
#include "cli/process.hpp"
#include "cli/stored_runs.hpp"
#include "records/error.hpp"
#include "records/text.hpp"

namespace sluice {
namespace {

/// Until then, which of its rows are dirty is not settled.
bool has_copied_all(Store& store, const RunRecord& record) {
  return record.state == RunState::Succeeded || copied_all_rows(store.journal(record.label.run));
}

void require_replayable(Store& store, const RunRecord& record) {
  const std::string& run = record.label.run;
  if (!record.ended) throw Error(Fault::Invalid, fmt::format("run {} has not ended", run));
  if (record.state != RunState::Succeeded && staged_its_rows(store.journal(run))) {
    throw Error(Fault::Invalid, fmt::format("run {} is a staged load that has not succeeded, so "
                                            "the live table may not hold its other rows",
                                            run));
  }
  if (has_copied_all(store, record)) return;
  throw Error(Fault::Invalid,
              fmt::format("run {0} has not copied all its rows; `sluice resume {0}` reads the "
                          "rest, and tries again the batch that failed",
                          run));
}

Report start_replay(const std::shared_ptr<Store>& store, const RunRecord& holder,
                    const std::string& run, const std::stop_token& stop) {
  const JobText text = store->job_text(holder.label.run);
  const RunLabel label{.run = run,
                       .name = holder.label.name,
                       .origin = holder.label.origin,
                       .replay_of = holder.label.run};
  LoadedJob job = reload(text, label);
  if (!store->begin(label, text))
    throw Error(Fault::Invalid, "another process has just taken the rows to replay");
  print_note(fmt::format("Run {} started, to replay {} of run {}", run,
                         plural(holder.counts.dirty, "row"), holder.label.run));
  return perform(store, {label}, std::move(job), stop);
}

}  // namespace

ExitStatus replay_command(const std::string& run, bool force, const JobOptions& output) {
  const std::string new_run = new_run_id();
  return report_on(output, new_run, [&] {
    const std::stop_token stop = stop_on_signals();
    const auto store = open_settled_store();
    // Each replay takes all the dirty rows of the run before it, so the last holds what is left.
    RunRecord holder = require_run(*store, run);
    const auto newer = holder.superseded_by;
    while (holder.replayed_by) holder = require_run(*store, *holder.replayed_by);
    if (holder.label.replay_of && !has_copied_all(*store, holder))
      return resume(store, holder, stop);

    require_replayable(*store, holder);
    if (holder.counts.dirty == 0) {
      print_note(fmt::format("Run {} has no rows left to replay", run));
      return Report{.run = holder.label.run, .status = Outcome::Succeeded};
    }
    if (newer && !force) {
      throw Error(Fault::Invalid,
                  fmt::format("a newer run of the same job, {}, may have written these rows or "
                              "fresher ones; give --force to replay them all the same",
                              *newer));
    }
    return start_replay(store, holder, new_run, stop);
  });
}

}  // namespace sluice
