#include "monitoring/display.hpp"

#include <fmt/format.h>

#include <cmath>
#include <vector>

#include "records/text.hpp"

namespace sluice {

std::string show_count(int64_t count) { return fmt::to_string(fmt::group_digits(count)); }

std::string show_bytes(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / 1000;
  std::string_view prefixes = "kMGTPE";
  while (size >= 999.95) {
    size /= 1000;
    prefixes.remove_prefix(1);
  }
  return fmt::format("{:.1f} {}B", size, prefixes.front());
}

std::string show_duration(double seconds) {
  if (seconds < 60) return fmt::format("{:.2f} s", seconds);
  const int64_t whole = std::llround(seconds);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string printable(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.push_back(excerpt(line, line.size()));
  return join(lines, "\n");
}

}  // namespace sluice
