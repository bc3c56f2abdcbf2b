#include "service/workers.hpp"

#include <fmt/core.h>

#include <utility>

#include "monitoring/log.hpp"
#include "service/endings.hpp"
#include "service/supervision.hpp"
#include "service/trouble.hpp"

namespace sluice {
namespace {

class ServiceObserver final : public RunObserver {
 public:
  ServiceObserver(std::string run, Metrics::Meter meter, bool dry_run)
      : run_(std::move(run)), meter_(meter), dry_run_(dry_run) {}

  void on_plan(const std::string& plan) override {
    if (dry_run_) log_info(fmt::format("run {} would do this: {}", run_, plan));
  }
  void on_warning(const std::string& warning) override {
    log_warning(fmt::format("run {}: {}", run_, warning));
  }
  void on_progress(const Progress& progress) override { meter_.update(progress); }
  void on_finish(const Report& report) override { meter_.finish(report); }

 private:
  std::string run_;
  Metrics::Meter meter_;
  bool dry_run_;
};

void log_ending(const Report& report) {
  const Counts& counts = report.counts;
  const std::string line = fmt::format("run {} {}: {} read, {} written, {} dirty, {:.3f} s",
                                       report.run, to_string(report.status), counts.read(),
                                       counts.written, counts.dirty, report.seconds);
  report.error.empty() ? log_info(line) : log_warning(line + ": " + report.error);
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
    const auto label = context_.store->claim();
    if (!label) {
      context_.run_claimable.wait(stop);
      return;
    }
    context_.run_claimable.ring();  // One ring may have stood for several runs.
    const Report report = execute(*label, stop);
    Trouble("recording the end of run " + label->run).persist(stop, [&] {
      context_.store->end(label->run, RunState::Running, ending_of(*label, report));
    });
    context_.notice_posted.ring();
    log_ending(report);
  });
}

Report Workers::execute(const RunLabel& label, const std::stop_token& stop) {
  Metrics::Meter meter = context_.metrics.meter(label.name);
  try {
    const JobText stored = context_.store->job_text(label.run);
    LoadedJob job(stored.text, label.origin, stored.variables, context_.site);
    const auto observer = std::make_shared<ServiceObserver>(label.run, meter, job.dry_run());
    for (const std::string& warning : job.warnings()) observer->on_warning(warning);
    RunOptions options{
        .dry_run = job.dry_run(),
        .memory_bytes = context_.settings.memory_bytes / context_.settings.max_concurrent_jobs,
        .observer = observer};
    return supervise(engine_, context_.store, label, std::move(job), std::move(options), stop,
                     [&] { context_.notice_posted.ring(); });
  } catch (const std::exception& error) {
    Report report = failure_report(label.run, error);
    meter.finish(report);
    return report;
  }
}

}  // namespace sluice
