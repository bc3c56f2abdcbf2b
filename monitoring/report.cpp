#include "monitoring/report.hpp"

#include <fmt/core.h>

#include "monitoring/display.hpp"
#include "records/error.hpp"
#include "records/text.hpp"

namespace sluice {

std::string_view to_string(Outcome outcome) {
  if (outcome == Outcome::Succeeded) return "succeeded";
  return outcome == Outcome::Cancelled ? "cancelled" : "failed";
}

std::string full_error(const Report& report) {
  return Error(Fault::Failed, report.error, report.error_detail).full();
}

std::string describe(const Report& report) {
  const std::string error =
      report.error.empty() ? "" : fmt::format("error: {}\n", printable(full_error(report)));
  if (report.refused) {
    return fmt::format("Run {} was refused, and changed nothing\n{}", report.run, error);
  }
  const std::string resumes =
      report.resumes == 0
          ? ""
          : fmt::format("It resumed {}, and each time read a new snapshot of the source\n",
                        plural(report.resumes, "time"));
  return fmt::format(
      "Run {} {} after {}\n{}{}{}{}", report.run,
      report.status == Outcome::Cancelled ? "was cancelled" : to_string(report.status),
      show_duration(report.seconds), describe(report.counts), resumes,
      report.verification ? describe(*report.verification) : "", error);
}

std::string describe(const Counts& counts) {
  const auto line = [](std::string_view name, const std::string& value) {
    return fmt::format("  {:<9}{:>14}\n", name, value);
  };
  return line("read", show_count(counts.read())) + line("written", show_count(counts.written)) +
         line("skipped", show_count(counts.skipped)) +
         line("filtered", show_count(counts.filtered)) + line("dirty", show_count(counts.dirty)) +
         line("adjusted", show_count(counts.adjusted)) + line("bytes", show_bytes(counts.bytes));
}

}  // namespace sluice
