#include "records/zone.hpp"

#include <cctz/time_zone.h>

#include <algorithm>

#include "records/calendar.hpp"
#include "records/text.hpp"

namespace sluice {

Zone Zone::fixed(std::string name, int offset) {
  return {std::move(name), [offset](int64_t) { return offset; }};
}

std::optional<Zone> Zone::find(std::string_view name) {
  const bool prefixed = name.starts_with("GMT") || name.starts_with("UTC");
  if (const auto offset = parse_offset(name.substr(prefixed ? 3 : 0))) {
    return fixed(std::string(name), *offset);
  }
  // cctz would take a path, or `localtime` for the host's zone.
  const bool is_name =
      !name.empty() && name[0] >= 'A' && name[0] <= 'Z' && std::ranges::all_of(name, [](char c) {
        return is_letter(c) || is_digit(c) || c == '/' || c == '_' || c == '-' || c == '+';
      });
  cctz::time_zone zone;
  if (!is_name || !cctz::load_time_zone(std::string(name), &zone)) return std::nullopt;
  return Zone(std::string(name), [zone](int64_t seconds) {
    return zone.lookup(cctz::time_point<cctz::seconds>(cctz::seconds(seconds))).offset;
  });
}

int Zone::offset_at(int64_t instant) const { return rules_(floor_div(instant, micros_per_second)); }

int64_t Zone::to_wall(int64_t instant) const {
  return instant + (offset_at(instant) * micros_per_second);
}

std::optional<Zone::Reading> Zone::to_instant(int64_t wall) const {
  // The offset in force is the one of a day before or of a day after.
  const int64_t early = wall - (offset_at(wall - micros_per_day) * micros_per_second);
  const int64_t late = wall - (offset_at(wall + micros_per_day) * micros_per_second);
  if (early == late) return Reading{early};
  const bool late_fits = to_wall(late) == wall;
  if (to_wall(early) == wall) return Reading{early, late_fits};
  return late_fits ? std::optional(Reading{late}) : std::nullopt;
}

}  // namespace sluice
