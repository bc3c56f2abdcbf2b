#include "monitoring/verification.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "monitoring/display.hpp"
#include "records/text.hpp"

namespace sluice {
namespace {

std::string describe(const Difference& difference) {
  std::string line = fmt::format("{:<8}{} ({})", to_string(difference.mismatch), difference.target,
                                 difference.row);
  if (difference.copies > 1) line += fmt::format(", {} times", show_count(difference.copies));
  if (!difference.detail.empty()) line += ": " + difference.detail;
  return printable(line) + '\n';
}

}  // namespace

std::string_view to_string(Mismatch mismatch) {
  if (mismatch == Mismatch::Missing) return "missing";
  return mismatch == Mismatch::Extra ? "extra" : "changed";
}

int64_t& Verification::count(Mismatch mismatch) {
  if (mismatch == Mismatch::Missing) return missing;
  return mismatch == Mismatch::Extra ? extra : changed;
}

bool Verification::wants(Mismatch mismatch) const {
  return std::ranges::count(named, mismatch, &Difference::mismatch) < named_of_each_mismatch;
}

Verification& Verification::operator+=(const Verification& other) {
  source_rows += other.source_rows;
  target_rows += other.target_rows;
  missing += other.missing;
  extra += other.extra;
  changed += other.changed;
  superseded += other.superseded;
  for (const Difference& difference : other.named) {
    if (wants(difference.mismatch)) named.push_back(difference);
  }
  std::ranges::stable_sort(named, {}, &Difference::mismatch);
  return *this;
}

std::string count_differences(const Verification& verification) {
  return fmt::format("{} missing, {} extra and {} changed", plural(verification.missing, "row"),
                     verification.extra, verification.changed);
}

std::string describe(const Verification& verification) {
  const int64_t differing = verification.differing();
  int64_t unnamed = differing;
  std::string text;
  for (const Difference& difference : verification.named) {
    text += describe(difference);
    unnamed -= difference.copies;
  }
  if (unnamed > 0) text += fmt::format("and {} more\n", show_count(unnamed));
  text += fmt::format("Compared {} in the source with {} in the target: {}\n",
                      plural(verification.source_rows, "row"), verification.target_rows,
                      differing == 0 ? "no differences" : count_differences(verification));
  if (verification.superseded > 0) {
    text += fmt::format("The write mode gives up {} for others with the same key\n",
                        plural(verification.superseded, "source row"));
  }
  return text;
}

}  // namespace sluice
