#include "connectors/mysql/json_numbers.hpp"

#include <fmt/format.h>

#include <cmath>
#include <optional>

#include "records/text.hpp"

namespace sluice::mysql {
namespace {

/// The most that the parser gathers in an integer, with either sign.
constexpr size_t exact_digits = 18;

double power_of_ten(int exponent) {
  return parse_number<double>(fmt::format("1e{}", exponent)).value_or(INFINITY);
}

/// What the server makes of `digits`, an `e`, and `exponent`.
double as_mysql_reads(std::string_view digits, int exponent, bool negative) {
  const uint64_t largest = negative ? uint64_t{1} << 63 : UINT64_MAX;
  size_t whole = std::min(digits.size(), exact_digits);
  while (whole < digits.size() &&
         parse_number<uint64_t>(digits.substr(0, whole + 1)).value_or(0) - 1 < largest)
    ++whole;
  auto number = static_cast<double>(parse_number<uint64_t>(digits.substr(0, whole)).value_or(0));
  for (const char digit : digits.substr(whole)) {
    const volatile double shifted = number * 10;  // Not fused with the addition.
    number = shifted + (digit - '0');
  }
  constexpr int widest = 308;
  if (exponent < -widest) return number / power_of_ten(widest) / power_of_ten(-exponent - widest);
  return exponent < 0 ? number / power_of_ten(-exponent) : number * power_of_ten(exponent);
}

/// Tries digits across all the numbers that round to `magnitude`, at one length after another.
std::optional<std::string> exact_spelling(double magnitude, bool negative) {
  const long double step =
      (std::nextafter(magnitude, INFINITY) - static_cast<long double>(magnitude)) / 8;
  for (int fraction = 15; fraction < 100; ++fraction) {
    for (const int steps : {0, -3, 3, -2, 2, -1, 1}) {
      const std::string text = fmt::format("{:.{}e}", magnitude + (step * steps), fraction);
      const std::string digits = text[0] + text.substr(2, fraction);
      const int exponent = std::stoi(text.substr(fraction + 3)) - fraction;
      if (as_mysql_reads(digits, exponent, negative) == magnitude &&
          parse_number<double>(text) == magnitude) {
        return fmt::format("{}e{}", digits, exponent);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::string respell_json_numbers(std::string_view json) {
  std::string out;
  bool in_string = false;
  for (size_t at = 0; at < json.size();) {
    if (in_string || !is_digit(json[at])) {
      in_string = in_string != (json[at] == '"');
      const size_t length = json[at] == '\\' ? 2 : 1;
      out += json.substr(at, length);
      at += length;
      continue;
    }
    const std::string_view number =
        json.substr(at, json.find_first_not_of("0123456789.eE+-", at) - at);
    at += number.size();
    // Up to 15 digits with no exponent are gathered and scaled exactly.
    const bool at_risk = number.find_first_of("eE") != std::string_view::npos ||
                         (number.size() > 16 && number.find('.') != std::string_view::npos);
    const double magnitude = at_risk ? parse_number<double>(number).value_or(0) : 0;
    const auto spelling =
        magnitude != 0 ? exact_spelling(magnitude, out.ends_with('-')) : std::nullopt;
    out += spelling ? *spelling : number;
  }
  return out;
}

}  // namespace sluice::mysql
