#include "cli/output.hpp"

#include <fcntl.h>

#include <cstdio>
#include <filesystem>
#include <optional>

#include "config/file.hpp"
#include "monitoring/display.hpp"
#include "monitoring/report_json.hpp"
#include "records/error.hpp"
#include "service/endings.hpp"

namespace sluice {
namespace {

void print(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

ExitStatus exit_status(const Report& report) {
  if (report.status == Outcome::Succeeded) return ExitStatus::Success;
  if (report.verification && !report.verification->passed) return ExitStatus::Differs;
  return report.refused ? ExitStatus::Invalid : ExitStatus::Failed;
}

}  // namespace

void print_result(std::string_view text) { print(stdout, text); }

void print_note(std::string_view line) { print(stderr, printable(line) + "\n"); }

void print_report(const Report& report) { print(stderr, describe(report)); }

ExitStatus print_error(const std::exception& error) {
  const Report report = failure_report("", error);
  print_note("error: " + full_error(report));
  return exit_status(report);
}

ExitStatus report_on(const JobOptions& options, const std::string& run,
                     const std::function<Report()>& action) {
  std::optional<File> file;
  if (!options.report.empty()) {
    if (std::error_code ignored;
        std::filesystem::equivalent(options.report, options.path, ignored)) {
      throw Error(Fault::Invalid, "--report names the job file, which it would overwrite");
    }
    // Emptied now, so that a crash cannot leave an earlier run's success in it.
    file.emplace(options.report, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  }
  Report report;
  try {
    report = action();
  } catch (const std::exception& error) {
    report = failure_report(run, error);
    print_error(error);
  }
  try {
    if (file) file->write(owner_report(report) + "\n");
  } catch (const Error& error) {
    print_error(error);  // The exit status still tells what became of the job.
  }
  return exit_status(report);
}

}  // namespace sluice
