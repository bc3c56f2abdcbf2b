// Seeded random values, judged by models that share no code with the converter.

#include <arrow/array/array_base.h>
#include <arrow/array/builder_base.h>  // Or clang-tidy takes Arrow's ArrayBuilder for ours.
#include <arrow/array/util.h>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <ctime>
#include <deque>
#include <map>
#include <random>

#include "records/conversion.hpp"
#include "records/value_converter.hpp"

namespace sluice {
namespace {

using Wide = __int128;

constexpr int rounds = 20'000;

Wide power_of_ten(int64_t exponent) { return exponent == 0 ? 1 : 10 * power_of_ten(exponent - 1); }

/// `units` over ten to the power of `scale`.
std::string spell_scaled(Wide units, int64_t scale) {
  std::string digits = fmt::format("{:0{}}", units < 0 ? -units : units, scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return (units < 0 ? "-" : "") + digits;
}

std::string spell_by_libc(std::time_t seconds) {
  std::tm at{};
  gmtime_r(&seconds, &at);
  return fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}", at.tm_year + 1900, at.tm_mon + 1,
                     at.tm_mday, at.tm_hour, at.tm_min, at.tm_sec);
}

class Property : public testing::Test {
 protected:
  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }
  /// Every magnitude is as likely as any other.
  int64_t any_integer() {
    const auto bits = static_cast<int64_t>(random_());
    return bits >> between(0, 63);
  }
  template <class Real, class Bits>
  Real any_finite() {
    const auto real = std::bit_cast<Real>(static_cast<Bits>(random_()));
    return std::isfinite(real) ? real : 0;
  }
  Value keep(Kind kind, std::string text) {
    return Value::spelt(kind, texts_.emplace_back(std::move(text)));
  }

  /// A value that a column of `type` can hold.
  Value draw(const ColumnType& type) {
    const auto within = [&](int64_t low, int64_t high) {
      return between(std::max(low, type.min), std::min(high, type.max));
    };
    const auto unit = static_cast<int64_t>(power_of_ten(type.scale < 0 ? 0 : 6 - type.scale));
    switch (type.kind) {
      case Kind::Bool: return Value::of(type.kind, between(0, 1));
      case Kind::Int: return Value::of(type.kind, std::clamp(any_integer(), type.min, type.max));
      case Kind::UInt: return Value::of(type.kind, any_integer());
      case Kind::Float: return Value::floating(type.kind, any_finite<float, uint32_t>());
      case Kind::Double: return Value::floating(type.kind, any_finite<double, uint64_t>());
      case Kind::Decimal:
        return keep(
            type.kind,
            spell_scaled(any_integer() % power_of_ten(type.precision > 0 ? type.precision : 19),
                         std::max(type.scale, 0)));
      case Kind::Text:
      case Kind::Bytes:
        return keep(type.kind, between(0, 3) == 0 ? "" : std::to_string(any_integer()));
      case Kind::Date: return Value::of(type.kind, within(first_day, last_day));
      case Kind::Time:
        return Value::of(type.kind,
                         within(-35 * micros_per_day, 35 * micros_per_day) / unit * unit);
      case Kind::DateTime:
      case Kind::Instant:
        return Value::of(
            type.kind, within(first_day * micros_per_day, last_day * micros_per_day) / unit * unit);
      default:
        return draw({.kind = static_cast<Kind>(between(1, static_cast<int>(Kind::Instant)))});
    }
  }

  /// The result owns its text for the length of the test.
  Converted convert(const Value& value, const ColumnType& to, const ColumnType& from = {}) {
    ValueConverter converter(from, to, formats);
    Converted result = converter.convert(value);
    if (is_spelt(result.value.kind))
      result.value = keep(result.value.kind, std::string(result.value.text));
    return result;
  }

  Formats formats;

 private:
  std::mt19937_64 random_{20'240'102};
  std::deque<std::string> texts_;
};

TEST_F(Property, DecimalsRoundAsIntegerArithmeticDoes) {
  for (int round = 0; round < rounds; ++round) {
    const Wide units = any_integer();
    const int64_t scale = between(0, 18);
    ColumnType to{.kind = Kind::Decimal, .scale = static_cast<int>(between(0, 18))};
    to.precision = to.scale + static_cast<int>(between(1, 12));
    const Wide scaled = units * power_of_ten(to.scale);
    const Wide divisor = power_of_ten(scale);
    const Wide rounded = (scaled + (units < 0 ? -divisor : divisor) / 2) / divisor;
    const bool fits = (rounded < 0 ? -rounded : rounded) < power_of_ten(to.precision);

    const std::string text =
        round % 2 == 0 ? spell_scaled(units, scale) : fmt::format("{}e-{}", units, scale);
    const Converted result = convert(Value::spelt(Kind::Text, text), to);
    ASSERT_EQ(result.fault == nullptr, fits) << text;
    if (!fits) continue;
    ASSERT_EQ(result.value.text, spell_scaled(rounded, to.scale)) << text;
    ASSERT_EQ(result.adjusted, scaled % divisor != 0) << text;
  }
}

TEST_F(Property, IntegersAndFloatsCrossOnlyWhenExact) {
  for (int round = 0; round < rounds; ++round) {
    const int64_t integer = any_integer();
    const Kind kind = round % 2 == 0 ? Kind::Float : Kind::Double;
    const double nearest =
        kind == Kind::Float ? static_cast<float>(integer) : static_cast<double>(integer);
    const Converted there = convert(Value::of(Kind::Int, integer), {.kind = kind});
    ASSERT_EQ(there.fault == nullptr, static_cast<Wide>(nearest) == integer) << integer;
    ASSERT_TRUE(there.fault != nullptr || there.value.real() == nearest) << integer;

    const double real = std::ldexp(nearest, static_cast<int>(between(-3, 3)));
    const Converted back = convert(Value::floating(kind, real), {.kind = Kind::Int});
    ASSERT_EQ(back.fault == nullptr, real == std::floor(real) && real >= -0x1p63 && real < 0x1p63)
        << real;
    ASSERT_TRUE(back.fault != nullptr || back.value.integer == static_cast<Wide>(real)) << real;
  }
}

TEST_F(Property, EveryKindComesBackFromItsText) {
  for (int round = 0; round < rounds; ++round) {
    const Value value = draw({});
    const Converted text = convert(value, {.kind = Kind::Text});
    ASSERT_EQ(text.fault, nullptr) << to_text(value);
    const Converted back = convert(text.value, {.kind = value.kind});
    ASSERT_TRUE(back.value == value && !text.adjusted && !back.adjusted)
        << to_text(value) << " came back as " << to_text(back.value);
  }
}

TEST_F(Property, TheCalendarAgreesWithTheCLibrary) {
  for (int round = 0; round < rounds; ++round) {
    const int64_t seconds = between(first_day * seconds_per_day, last_day * seconds_per_day);
    const int64_t micros = between(0, micros_per_second - 1);
    const Value wall = Value::of(Kind::DateTime, (seconds * micros_per_second) + micros);
    const std::string text = fmt::format("{}.{:06}", spell_by_libc(seconds), micros);
    ASSERT_TRUE(convert(Value::spelt(Kind::Text, text), {.kind = Kind::DateTime}).value == wall)
        << text;
    const Converted whole = convert(wall, {.kind = Kind::DateTime, .scale = 0});
    ASSERT_EQ(to_text(whole.value), spell_by_libc(seconds + (micros >= 500'000 ? 1 : 0)));
    ASSERT_EQ(whole.adjusted, micros != 0);
  }
}

TEST_F(Property, PatternsReadWhatTheyWrite) {
  formats.zone = Zone::find("America/St_Johns").value();
  for (const char* pattern : {"yyyyMMddHHmmssSSSSSSZ", "d.M.yyyy H:m:s,SSSSSSSSS X"}) {
    formats.datetime = DatePattern(pattern);
    for (int round = 0; round < rounds / 10; ++round) {
      const Value instant = Value::of(Kind::Instant, between(0, 36'500 * micros_per_day));
      const Value text = convert(instant, {.kind = Kind::Text}).value;
      ASSERT_TRUE(convert(text, {.kind = Kind::Instant}).value == instant) << text.text;
    }
  }
}

TEST_F(Property, AReadingLeadsToTheFirstInstantThatShowsIt) {
  constexpr int64_t step = 1800 * micros_per_second;
  constexpr int64_t start = 14'975 * micros_per_day;  // 2011, when Samoa skipped a day.
  constexpr int64_t end = start + (370 * micros_per_day);
  for (const char* name : {"America/New_York", "Australia/Lord_Howe", "Pacific/Apia"}) {
    const Zone zone = Zone::find(name).value();
    std::map<int64_t, std::vector<int64_t>> shown;
    for (int64_t at = start - micros_per_day; at < end + micros_per_day; at += step) {
      shown[zone.to_wall(at)].push_back(at);
    }
    for (int64_t wall = start; wall < end; wall += step) {
      const auto reading = zone.to_instant(wall);
      ASSERT_EQ(reading ? 1U + reading->repeated : 0U, shown[wall].size()) << name << ' ' << wall;
      ASSERT_TRUE(!reading || reading->instant == shown[wall][0]) << name << ' ' << wall;
    }
  }
}

TEST_F(Property, ArraysOfMixedKindsAndNullsAreValidArrowAndGiveTheirValuesBack) {
  for (int kind = 0; kind <= static_cast<int>(Kind::Any); ++kind) {
    const ColumnType type{.kind = static_cast<Kind>(kind)};
    ArrayBuilder builder(type.kind);
    for (int round = 0; round < 100; ++round) {
      std::vector<Value> values(round % 40);
      for (Value& value : values) {
        if (between(0, 9) > 0) value = draw(between(0, 30) == 0 ? ColumnType{} : type);
        builder.append(value);
      }
      const Array array = Batch({builder.finish()}, values.size()).arrays()[0];
      ASSERT_EQ(arrow::MakeArray(array.data())->ValidateFull().ToString(), "OK") << kind;
      for (size_t row = 0; row < values.size(); ++row) {
        ASSERT_TRUE(array[row] == values[row]) << "kind " << kind << ", row " << row;
      }
    }
  }
}

TEST(BatchBuilder, IsFullAtEitherLimitAndStartsAgainEmpty) {
  BatchBuilder builder({{.type = {.kind = Kind::Text}}},
                       {.rows = 3, .bytes = 100, .milliseconds = INT64_MAX});
  for (const auto& [length, rows] : {std::pair(1U, 3U), std::pair(60U, 2U), std::pair(500U, 1U)}) {
    while (!builder.full()) {
      builder.append(0, Value::spelt(Kind::Text, std::string(length, 'x')));
      builder.end_row();
    }
    EXPECT_EQ(builder.bytes(), size_t{length} * rows);
    EXPECT_EQ(builder.finish().rows(), rows);
  }
}

/// A decimal that passes untouched is not padded to the target's scale.
std::string without_trailing_zeros(const Value& value) {
  std::string text = to_text(value);
  if (value.kind != Kind::Decimal || text.find('.') == std::string::npos) return text;
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

TEST_F(Property, AWholeBatchConvertsAsItsValuesDo) {
  std::vector<ColumnType> types{
      {.kind = Kind::Int, .min = -128, .max = 127},
      {.kind = Kind::Int, .min = 0, .max = 255},
      {.kind = Kind::Int, .min = 1901, .max = 2155, .zero_allowed = true},
      {.kind = Kind::Decimal, .precision = 5, .scale = 2},
      {.kind = Kind::Decimal, .precision = 5, .scale = 3},
      {.kind = Kind::Decimal, .precision = 9, .scale = 3},
      {.kind = Kind::Text, .max_characters = 5},
      {.kind = Kind::Date, .min = 0},
      {.kind = Kind::Time, .scale = 0},
      {.kind = Kind::DateTime, .scale = 3},
      {.kind = Kind::Instant, .min = 0, .scale = 0},
  };
  for (int kind = 1; kind <= static_cast<int>(Kind::Any); ++kind) {
    types.push_back({.kind = static_cast<Kind>(kind)});
  }
  constexpr size_t rows = 60;
  for (size_t pair = 0; pair < types.size() * types.size() * 2; ++pair) {
    const ColumnType& from = types[pair / 2 / types.size()];
    const Column to{.type = types[pair / 2 % types.size()], .nullable = pair % 2 == 0};
    const bool year_to_date = from.zero_allowed && is_temporal(to.type.kind);
    if (!convertible(from.kind, to.type.kind) || year_to_date) continue;
    SCOPED_TRACE(pair);
    ArrayBuilder builder(from.kind);
    for (size_t row = 0; row < rows; ++row)
      builder.append(between(0, 9) == 0 ? Value{} : draw(from));
    const Array in = builder.finish();
    const ConvertedBatch out = Conversion({{0, {.type = from}, to}}, formats).apply({{in}, rows});
    const Array result = out.batch.arrays()[0];

    std::vector<RowIndex> clean;
    for (RowIndex row = 0; row < rows; ++row) {
      const Converted alone = in[row].is_null() ? Converted{} : convert(in[row], to.type, from);
      if (alone.fault != nullptr || (alone.value.is_null() && !to.nullable)) continue;
      clean.push_back(row);
      ASSERT_TRUE(result[row].kind == alone.value.kind);
      ASSERT_EQ(without_trailing_zeros(result[row]), without_trailing_zeros(alone.value));
      ASSERT_EQ(out.adjusted[row], alone.adjusted);
    }
    ASSERT_EQ(out.clean, clean);
    ASSERT_EQ(out.rejections.size(), rows - clean.size());
  }
}

}  // namespace
}  // namespace sluice
