#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "records/text.hpp"

namespace sluice {

/// Takes digits and marks off the front of a text.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }
  bool done() const { return rest_.empty(); }

  bool take(std::string_view mark) {
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(mark.size());
    return true;
  }

  /// Takes an optional sign, and tells whether it was a minus.
  bool take_minus() { return !take("+") && take("-"); }

  std::string_view digits(size_t max = std::string_view::npos) {
    size_t count = 0;
    while (count < max && count < rest_.size() && is_digit(rest_[count])) ++count;
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::optional<int> number(size_t min_digits, size_t max_digits) {
    const std::string_view taken = digits(max_digits);
    return taken.size() < min_digits ? std::nullopt : parse_number<int>(taken);
  }

  /// Up to nine digits that follow a decimal point, as billionths.
  std::optional<int> billionths(size_t max_digits = 9) {
    const std::string_view taken = digits(max_digits);
    auto fraction = parse_number<int>(taken);
    for (size_t width = taken.size(); fraction && width < 9; ++width) *fraction *= 10;
    return fraction;
  }

 private:
  std::string_view rest_;
};

}  // namespace sluice
