#include "records/decimal.hpp"

#include <algorithm>

#include "records/scanner.hpp"

namespace sluice {

bool Decimal::parse(std::string_view text) {
  Scanner scanner(text);
  negative_ = scanner.take_minus();
  digits_ = scanner.digits();
  const std::string_view fraction = scanner.take(".") ? scanner.digits() : std::string_view();
  digits_ += fraction;
  if (digits_.empty()) return false;
  digits_.erase(0, digits_.find_first_not_of('0'));
  scale_ = std::ssize(fraction);
  if (scanner.take("e") || scanner.take("E")) {
    const bool minus = scanner.take_minus();
    // Four digits pass every float, and bound what a short text can expand to.
    const auto exponent = scanner.number(1, 4);
    if (!exponent) return false;
    scale_ += minus ? *exponent : -*exponent;
  }
  return scanner.done();
}

bool Decimal::round(int scale) {
  const int64_t excess = scale_ - scale;
  scale_ = scale;
  if (digits_.empty()) return false;
  if (excess <= 0) {
    digits_.append(-excess, '0');
    return false;
  }
  const int64_t kept = std::ssize(digits_) - excess;
  if (kept < 0) {
    digits_.clear();
    return true;
  }
  const bool changed = digits_.find_first_not_of('0', kept) != std::string::npos;
  bool carry = digits_[kept] >= '5';
  digits_.resize(kept);
  for (auto digit = digits_.rbegin(); carry && digit != digits_.rend(); ++digit) {
    carry = *digit == '9';
    *digit = carry ? '0' : static_cast<char>(*digit + 1);
  }
  if (carry) digits_.insert(0, 1, '1');
  return changed;
}

int64_t Decimal::whole_digits() const {
  return digits_.empty() ? 0 : std::max<int64_t>(0, std::ssize(digits_) - scale_);
}

void Decimal::append_to(std::string& out) const {
  if (is_negative()) out += '-';
  const int64_t whole = whole_digits();
  if (whole == 0) out += '0';
  out.append(digits_, 0, whole);
  if (scale_ > 0) {
    out += '.';
    out.append(scale_ - (std::ssize(digits_) - whole), '0');
    out.append(digits_, whole);
  } else if (whole > 0) {
    out.append(-scale_, '0');
  }
}

bool Decimal::operator==(const Decimal& other) const {
  if (digits_.empty() || other.digits_.empty()) return digits_ == other.digits_;
  const auto significant = [](std::string_view digits) {
    return digits.substr(0, digits.find_last_not_of('0') + 1);
  };
  return negative_ == other.negative_ && significant(digits_) == significant(other.digits_) &&
         std::ssize(digits_) - scale_ == std::ssize(other.digits_) - other.scale_;
}

}  // namespace sluice
