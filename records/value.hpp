#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace sluice {

enum class Kind : uint8_t {
  Null,
  Bool,
  Int,
  UInt,  ///< Only for columns that pass the range of `Int`.
  Float,
  Double,
  Decimal,  ///< Plain digits as text, so any precision fits.
  Text,     ///< Valid UTF-8.
  Bytes,
  Date,      ///< Days since 1970-01-01.
  Time,      ///< A signed number of microseconds, not limited to one day.
  DateTime,  ///< A wall clock's reading, in microseconds since it read 1970-01-01 00:00.
  Instant,   ///< Microseconds since 1970-01-01 00:00 UTC.
  Any,       ///< A column whose values each have their own kind. No value is of this kind.
};

inline bool is_spelt(Kind kind) {
  return kind == Kind::Decimal || kind == Kind::Text || kind == Kind::Bytes;
}
inline bool is_temporal(Kind kind) { return kind >= Kind::Date && kind <= Kind::Instant; }

/// One cell. It lives in registers and owns nothing.
struct Value {
  Kind kind = Kind::Null;
  int64_t integer = 0;    ///< Every kind but the spelt ones; floats keep a double's bits here.
  std::string_view text;  ///< The spelt kinds.

  static Value of(Kind kind, int64_t integer) { return {kind, integer, {}}; }
  static Value spelt(Kind kind, std::string_view text) { return {kind, 0, text}; }
  static Value floating(Kind kind, double real) { return of(kind, std::bit_cast<int64_t>(real)); }

  bool is_null() const { return kind == Kind::Null; }
  double real() const { return std::bit_cast<double>(integer); }
  bool operator==(const Value&) const = default;
};

/// Appends the one standard spelling of a value that is not NULL: the shortest digits that read
/// back as the same float, ISO dates with a space, instants in UTC, and bytes as `\x` and hex.
void append_text(std::string& out, const Value& value);
std::string to_text(const Value& value);

}  // namespace sluice
