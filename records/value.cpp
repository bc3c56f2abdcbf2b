#include "records/value.hpp"

#include <fmt/compile.h>

#include <array>
#include <cmath>

#include "records/calendar.hpp"
#include "records/text.hpp"

namespace sluice {
namespace {

template <class Number>
void append_number(std::string& out, Number number) {
  std::array<char, 32> digits;
  const char* end = fmt::format_to(digits.data(), FMT_COMPILE("{}"), number);
  out.append(digits.data(), end - digits.data());
}

void append_real(std::string& out, const Value& value) {
  const double real = value.real();
  if (std::isnan(real)) {
    out += "NaN";
  } else if (std::isinf(real)) {
    out += real < 0 ? "-Infinity" : "Infinity";
  } else if (value.kind == Kind::Float) {
    append_number(out, static_cast<float>(real));
  } else {
    append_number(out, real);
  }
}

}  // namespace

void append_text(std::string& out, const Value& value) {
  switch (value.kind) {
    case Kind::Bool: out += value.integer != 0 ? "true" : "false"; break;
    case Kind::Int: append_number(out, value.integer); break;
    case Kind::UInt: append_number(out, static_cast<uint64_t>(value.integer)); break;
    case Kind::Float:
    case Kind::Double: append_real(out, value); break;
    case Kind::Decimal:
    case Kind::Text: out += value.text; break;
    case Kind::Bytes: append_hex(out += "\\x", value.text); break;
    case Kind::Date: append_date(out, value.integer); break;
    case Kind::Time: append_time(out, value.integer); break;
    case Kind::DateTime: append_datetime(out, value.integer); break;
    case Kind::Instant:
      append_datetime(out, value.integer);
      out += 'Z';
      break;
    case Kind::Null:
    case Kind::Any: break;
  }
}

std::string to_text(const Value& value) {
  std::string text;
  append_text(text, value);
  return text;
}

}  // namespace sluice
