#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sluice {

inline constexpr int64_t micros_per_second = 1'000'000;
inline constexpr int64_t seconds_per_day = 86'400;
inline constexpr int64_t micros_per_day = seconds_per_day * micros_per_second;
inline constexpr int64_t first_day = -719'528;  ///< 0000-01-01
inline constexpr int64_t last_day = 2'932'896;  ///< 9999-12-31

inline int64_t floor_div(int64_t number, int64_t divisor) {
  return (number / divisor) - (number % divisor < 0 ? 1 : 0);
}

/// A day of the proleptic Gregorian calendar, or fields that name none.
struct CivilDate {
  int year = 1970;
  int month = 1;
  int day = 1;

  static CivilDate from_days(int64_t days);
  /// Days since 1970-01-01, if there is such a day.
  std::optional<int64_t> days() const;
  bool is_zero() const { return year == 0 && month == 0 && day == 0; }
};

/// A date, a time or both, as a text gave them.
struct Moment {
  std::optional<CivilDate> date;
  int64_t nanos = 0;          ///< Since midnight. With no date it may be negative or pass a day.
  std::optional<int> offset;  ///< Seconds east of UTC.
};

/// Reads all of `text` in the spellings that mean one thing everywhere: year first with `-`, `/`
/// or `.`, 8 or 14 digits, a time alone, `T`, fractions and offsets. The date may not exist.
std::optional<Moment> parse_moment(std::string_view text);
/// Reads `Z`, `+08`, `+8`, `-0530` or `+08:00` as seconds east of UTC.
std::optional<int> parse_offset(std::string_view text);

void append_date(std::string& out, const CivilDate& date);
void append_date(std::string& out, int64_t days);
/// A fraction is printed only if it is not zero, with three or six digits.
void append_time(std::string& out, int64_t micros);
void append_datetime(std::string& out, int64_t micros);

}  // namespace sluice
