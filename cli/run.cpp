#include <memory>
#include <utility>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/process.hpp"
#include "config/file.hpp"
#include "monitoring/display.hpp"
#include "monitoring/progress_display.hpp"
#include "service/endings.hpp"
#include "service/supervision.hpp"
#include "service/trouble.hpp"
#include "state/location.hpp"

namespace sluice {
namespace {

class ConsoleObserver final : public RunObserver {
 public:
  explicit ConsoleObserver(bool dry_run) : dry_run_(dry_run) {}

  void on_plan(const std::string& plan) override {
    if (dry_run_) print_result(printable(plan) + (plan.ends_with('\n') ? "" : "\n"));
  }
  void on_warning(const std::string& warning) override { display_.note("warning: " + warning); }
  void on_progress(const Progress& progress) override {
    if (!dry_run_) display_.update(progress);
  }
  void on_finish(const Report& report) override { display_.finish(report); }

 private:
  bool dry_run_;
  ProgressDisplay display_{stderr};
};

/// A dry run changes nothing, not even the state store.
Report rehearse(LoadedJob job, const RunOptions& options, const std::stop_token& stop) {
  const Run run = process_engine().start(std::move(job), options);
  const std::stop_callback cancel_on_stop(stop, [&] { run.cancel(); });
  Report report = run.wait();
  if (report.status == Outcome::Succeeded) {
    print_note("The dry run found no fault, and changed nothing");
  } else {
    print_report(report);
  }
  return report;
}

Report perform(const RunLabel& label, const JobText& text, LoadedJob job, const RunOptions& options,
               const std::stop_token& stop) {
  const auto store = open_store();
  store->begin(label, text);
  print_note("Run " + label.run + " started");
  Report report = supervise(process_engine(), store, label, std::move(job), options, stop);
  Trouble("recording the end of the run").attempt([&] {
    store->end(label.run, RunState::Running, ending_of(label, report));
  });
  print_report(report);
  if (report.counts.dirty > 0) print_note("To see dirty rows: sluice status " + label.run);
  return report;
}

}  // namespace

ExitStatus run_command(const JobOptions& options, bool dry_run) {
  const std::string run = new_run_id();
  return report_on(options, run, [&] {
    const Site site = make_site(load_settings(options.settings), Reach::anywhere());
    const JobText text{read_document(options.path), options.variables};
    const std::stop_token stop = stop_on_signals();
    LoadedJob job(text.text, options.path, text.variables, site);
    const bool dry = dry_run || job.dry_run();
    const RunOptions how{
        .run = run, .dry_run = dry, .observer = std::make_shared<ConsoleObserver>(dry)};
    for (const std::string& warning : job.warnings()) how.observer->on_warning(warning);
    if (dry) return rehearse(std::move(job), how, stop);
    const RunLabel label{.run = run, .name = job.name(), .origin = options.path};
    return perform(label, text, std::move(job), how, stop);
  });
}

}  // namespace sluice
