#include "service/workers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "monitoring/log.hpp"
#include "service/endings.hpp"
#include "service/trouble.hpp"

namespace sluice {
namespace {

constexpr std::chrono::seconds pause_after_store_failure{2};

class ServiceObserver final : public RunObserver {
 public:
  ServiceObserver(std::string run, Metrics::Meter& meter, bool dry_run)
      : run_(std::move(run)), meter_(meter), dry_run_(dry_run) {}

  void on_plan(const std::string& plan) override {
    if (dry_run_) log_info(fmt::format("run {} would do this: {}", run_, plan));
  }
  void on_warning(const std::string& warning) override {
    log_warning(fmt::format("run {}: {}", run_, warning));
  }
  void on_progress(const Progress& progress) override { meter_.update(progress); }

 private:
  std::string run_;
  Metrics::Meter& meter_;
  bool dry_run_;
};

void log_ending(const Report& report) {
  const Counts& counts = report.counts;
  const std::string line = fmt::format("run {} {}: {} read, {} written, {} dirty, {:.3f} s",
                                       report.run, to_string(report.status), counts.read(),
                                       counts.written, counts.dirty, report.seconds);
  report.error.empty() ? log_info(line) : log_warning(line + ": " + report.error);
}

/// Takes away the roots that the operator has since withdrawn. Without its first, a job's relative
/// paths would lead to other files, so it then keeps none.
void narrow_roots(JobText& job, const std::vector<std::filesystem::path>& allowed) {
  const auto withdrawn = [&](const auto& root) { return std::ranges::count(allowed, root) == 0; };
  auto& roots = job.roots.value();
  if (!roots.empty() && withdrawn(roots.front())) roots.clear();
  std::erase_if(roots, withdrawn);
}

}  // namespace

Workers::Workers(ServiceContext& context, Engine& engine, const std::stop_token& stop)
    : context_(context), engine_(engine) {
  while (threads_.size() < context.settings.max_concurrent_jobs) {
    threads_.emplace_back([this, stop] { work(stop); });
  }
}

void Workers::work(const std::stop_token& stop) {
  Trouble("claiming a run").repeat(stop, [&] {
    const auto record = context_.store->claim();
    if (!record) {
      context_.run_claimable.wait(stop);
      return;
    }
    context_.run_claimable.ring();  // One ring may have stood for several runs.
    const RunLabel& label = record->label;
    Metrics::Meter meter = context_.metrics.meter(label.name);
    const Supervised outcome = execute(*record, meter, stop);
    Trouble("recording the end of run " + label.run).persist(stop, [&] {
      if (!conclude(label, outcome, stop)) {
        log_info(fmt::format("run {} is back in the queue, and will resume", label.run));
        return;
      }
      meter.finish(outcome.report);
      context_.notice_posted.ring();
      log_ending(outcome.report);
    });
  });
}

Supervised Workers::execute(const RunRecord& record, Metrics::Meter& meter,
                            const std::stop_token& stop) {
  try {
    JobText stored = context_.store->job_text(record.label.run);
    narrow_roots(stored, context_.settings.file_roots);
    LoadedJob job = load_again(stored, record.label);
    const auto observer = std::make_shared<ServiceObserver>(record.label.run, meter, job.dry_run());
    for (const std::string& warning : job.warnings()) observer->on_warning(warning);
    RunOptions options{
        .dry_run = job.dry_run(),
        .memory_bytes = context_.settings.memory_bytes / context_.settings.max_concurrent_jobs,
        .observer = observer};
    return supervise(engine_, context_.store, record, std::move(job), std::move(options), stop,
                     [&] { context_.notice_posted.ring(); });
  } catch (const std::exception& error) {
    return {failure_report(record, error)};
  }
}

bool Workers::conclude(const RunLabel& label, const Supervised& outcome,
                       const std::stop_token& stop) {
  Store& store = *context_.store;
  const Report& report = outcome.report;
  if (report.status == Outcome::Cancelled && store.hand_back(label.run, report.counts, false))
    return false;
  if (report.status == Outcome::Failed && outcome.store_failed &&
      deserves_another_try(store.find(label.run).value())) {
    rest(pause_after_store_failure, stop);
    if (store.hand_back(label.run, report.counts, true)) return false;
  }
  store.end(label.run, RunState::Running, ending_of(label, report));
  return true;
}

}  // namespace sluice
