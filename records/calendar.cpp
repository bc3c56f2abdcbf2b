#include "records/calendar.hpp"

#include <array>
#include <chrono>

#include "records/scanner.hpp"

namespace sluice {
namespace {

constexpr int64_t nanos_per_second = 1'000'000'000;

void put_digits(char* at, int width, uint32_t number) {
  for (char* digit = at + width; digit != at; number /= 10) {
    *--digit = static_cast<char>('0' + (number % 10));
  }
}

std::optional<int64_t> clock_nanos(std::optional<int> hours, std::optional<int> minutes,
                                   std::optional<int> seconds) {
  if (!hours || !minutes || !seconds || *minutes > 59 || *seconds > 59) return std::nullopt;
  return ((int64_t{*hours} * 3600) + (int64_t{*minutes} * 60) + *seconds) * nanos_per_second;
}

std::optional<int64_t> scan_clock(Scanner& text) {
  const auto hours = text.number(1, 4);
  if (!text.take(":")) return std::nullopt;
  const auto minutes = text.number(1, 2);
  if (!text.take(":")) return clock_nanos(hours, minutes, 0);
  const auto nanos = clock_nanos(hours, minutes, text.number(1, 2));
  if (!nanos || !text.take(".")) return nanos;
  const auto fraction = text.billionths();
  return fraction ? std::optional(*nanos + *fraction) : std::nullopt;
}

std::optional<CivilDate> scan_date(Scanner& text) {
  const auto year = text.number(4, 4);
  std::string_view separator;
  for (const std::string_view mark : {"-", "/", "."}) {
    if (separator.empty() && text.take(mark)) separator = mark;
  }
  const size_t min_digits = separator.empty() ? 2 : 1;
  const auto month = text.number(min_digits, 2);
  const auto day = text.take(separator) ? text.number(min_digits, 2) : std::nullopt;
  if (!year || !month || !day) return std::nullopt;
  return CivilDate{*year, *month, *day};
}

std::optional<Moment> parse_time_alone(std::string_view text) {
  Scanner scanner(text);
  const bool negative = scanner.take("-");
  const auto nanos = scan_clock(scanner);
  if (!nanos || !scanner.done()) return std::nullopt;
  return Moment{.nanos = negative ? -*nanos : *nanos};
}

}  // namespace

CivilDate CivilDate::from_days(int64_t days) {
  const std::chrono::year_month_day date{std::chrono::sys_days{std::chrono::days{days}}};
  return {static_cast<int>(date.year()), static_cast<int>(static_cast<unsigned>(date.month())),
          static_cast<int>(static_cast<unsigned>(date.day()))};
}

std::optional<int64_t> CivilDate::days() const {
  const auto date = std::chrono::year{year} / month / day;
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days{date}.time_since_epoch().count();
}

std::optional<int> parse_offset(std::string_view text) {
  if (text == "Z") return 0;
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  Scanner scanner(text);
  const int sign = scanner.take_minus() ? -1 : 1;
  const auto hours = scanner.number(1, 2);
  const auto minutes = scanner.take(":") || !scanner.done() ? scanner.number(2, 2) : 0;
  if (!hours || !minutes || !scanner.done() || *hours > 18 || *minutes > 59) return std::nullopt;
  return sign * ((*hours * 3600) + (*minutes * 60));
}

std::optional<Moment> parse_moment(std::string_view text) {
  Scanner scanner(text);
  Moment moment{.date = scan_date(scanner)};
  if (!moment.date) return parse_time_alone(text);
  if (scanner.done()) return moment;

  std::optional<int64_t> nanos;
  if (scanner.take(" ") || scanner.take("T")) {
    nanos = scan_clock(scanner);
  } else if (Scanner(text).digits().size() == 14) {
    const auto hours = scanner.number(2, 2);
    const auto minutes = scanner.number(2, 2);
    nanos = clock_nanos(hours, minutes, scanner.number(2, 2));
  }
  if (!nanos || *nanos >= seconds_per_day * nanos_per_second) return std::nullopt;
  moment.nanos = *nanos;
  if (scanner.done()) return moment;
  moment.offset = parse_offset(trim(scanner.rest()));
  return moment.offset ? std::optional(moment) : std::nullopt;
}

void append_date(std::string& out, const CivilDate& date) {
  std::array<char, 11> text{"0000-00-00"};
  put_digits(text.data(), 4, date.year);
  put_digits(&text[5], 2, date.month);
  put_digits(&text[8], 2, date.day);
  out.append(text.data(), 10);
}

void append_date(std::string& out, int64_t days) { append_date(out, CivilDate::from_days(days)); }

void append_time(std::string& out, int64_t micros) {
  if (micros < 0) {
    out += '-';
    micros = -micros;
  }
  const auto seconds = static_cast<uint32_t>(micros / micros_per_second);
  const auto fraction = static_cast<uint32_t>(micros % micros_per_second);
  if (seconds / 3600 > 99) out += std::to_string(seconds / 3600 / 100);
  std::array<char, 16> text{"00:00:00.000000"};
  put_digits(text.data(), 2, seconds / 3600);
  put_digits(&text[3], 2, seconds / 60 % 60);
  put_digits(&text[6], 2, seconds % 60);
  size_t length = 8;
  if (fraction != 0) {
    put_digits(&text[9], 6, fraction);
    length = fraction % 1000 == 0 ? 12 : 15;
  }
  out.append(text.data(), length);
}

void append_datetime(std::string& out, int64_t micros) {
  const int64_t days = floor_div(micros, micros_per_day);
  append_date(out, days);
  append_time(out += ' ', micros - (days * micros_per_day));
}

}  // namespace sluice
