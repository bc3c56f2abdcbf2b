#include <memory>
#include <utility>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/process.hpp"
#include "config/file.hpp"
#include "service/supervision.hpp"
#include "state/run_record.hpp"

namespace sluice {
namespace {

class WarningPrinter final : public RunObserver {
 public:
  void on_warning(const std::string& warning) override { print_note("warning: " + warning); }
};

}  // namespace

ExitStatus verify_command(const JobOptions& options) {
  const std::string id = new_run_id();
  return report_on(options, id, [&] {
    const Site site = make_site(load_settings(options.settings), Reach::anywhere());
    const std::string text = read_document(options.path);
    const std::stop_token stop = stop_on_signals();
    LoadedJob job(text, options.path, options.variables, site);
    const RunOptions how{
        .run = id, .observer = std::make_shared<WarningPrinter>(), .purpose = Purpose::Verify};
    for (const std::string& warning : job.warnings()) how.observer->on_warning(warning);
    const Run run = process_engine().start(std::move(job), how);
    const std::stop_callback cancel_on_stop(stop, [&] { run.cancel(); });
    Report report = run.wait();
    if (report.verification) {
      print_result(describe(*report.verification));
    } else {
      print_note("error: " + full_error(report));
    }
    return report;
  });
}

}  // namespace sluice
