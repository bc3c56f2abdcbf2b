#include "service/endings.hpp"

#include "monitoring/report_json.hpp"
#include "records/error.hpp"
#include "service/events.hpp"

namespace sluice {
namespace {

RunState state_after(Outcome outcome) {
  if (outcome == Outcome::Succeeded) return RunState::Succeeded;
  return outcome == Outcome::Cancelled ? RunState::Cancelled : RunState::Failed;
}

}  // namespace

Report failure_report(const std::string& run, const std::exception& error) {
  const auto* known = dynamic_cast<const Error*>(&error);
  return {.run = run,
          .error = error.what(),
          .error_detail = known != nullptr ? known->detail() : "",
          .refused = known != nullptr && known->fault() == Fault::Invalid};
}

Ending ending_of(const RunLabel& label, const Report& report) {
  Ending ending{state_after(report.status), report.counts, owner_report(report)};
  if (label.hash) ending.notices.push_back(ended_event(label, report));
  return ending;
}

void fail_abandoned_runs(Store& store) {
  for (const RunRecord& run : store.abandoned()) {
    const std::chrono::duration<double> known_life = *run.updated - *run.started;
    const Report report{.run = run.label.run,
                        .counts = run.counts,
                        .seconds = known_life.count(),
                        .error =
                            "the process ended during the run. The counts are the last that "
                            "it recorded; more rows may have been committed"};
    store.end(run.label.run, RunState::Running, ending_of(run.label, report));
  }
}

void cancel_run(Store& store, const RunLabel& label) {
  const Report unstarted{.run = label.run, .status = Outcome::Cancelled};
  if (!store.end(label.run, RunState::Queued, ending_of(label, unstarted))) {
    store.request_cancel(label.run);
  }
}

}  // namespace sluice
