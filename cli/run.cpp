#include <filesystem>
#include <utility>

#include "cli/commands.hpp"
#include "cli/foreground.hpp"
#include "cli/output.hpp"
#include "cli/process.hpp"
#include "config/file.hpp"
#include "service/supervision.hpp"
#include "service/trouble.hpp"
#include "state/location.hpp"

namespace sluice {
namespace {

/// A dry run changes nothing, not even the state store.
Report rehearse(LoadedJob job, const std::string& run, const std::stop_token& stop) {
  RunOptions options{.run = run, .dry_run = true, .observer = console_observer(job, true)};
  Report report = run_unrecorded(std::move(job), std::move(options), stop);
  if (report.status == Outcome::Succeeded) {
    print_note("The dry run found no fault, and changed nothing");
  } else {
    print_report(report);
  }
  return report;
}

/// Works in proportion to the run, so that a small job stays quick and the store still keeps up.
void prune_after(const Report& report, Store& store, const Settings& settings,
                 const std::stop_token& stop) {
  int64_t slices = 1 + (report.counts.dirty / 1000) + static_cast<int64_t>(report.seconds * 10);
  Trouble("removing old runs").attempt([&] {
    while (slices > 0 && !stop.stop_requested() && store.prune(settings.retention)) --slices;
  });
}

}  // namespace

ExitStatus run_command(const JobOptions& options, bool dry_run) {
  const std::string run = new_run_id();
  return report_on(options, run, [&] {
    const Settings settings = load_settings(options.settings);
    const Site site = make_site(settings, Reach::anywhere());
    std::error_code ignored;  // A job without relative paths needs no working directory.
    const JobText text{read_document(options.path), options.variables, site.time_zone,
                       std::filesystem::current_path(ignored)};
    const std::stop_token stop = stop_on_signals();
    LoadedJob job(text.text, options.path, text.variables, site);
    if (dry_run || job.dry_run()) return rehearse(std::move(job), run, stop);

    const RunLabel label{
        .run = run, .name = job.name(), .origin = options.path, .fingerprint = job.fingerprint()};
    const auto store = open_store();
    store->begin(label, text);
    print_note("Run " + run + " started");
    Report report = perform(store, {label}, std::move(job), stop);
    prune_after(report, *store, settings, stop);
    return report;
  });
}

}  // namespace sluice
