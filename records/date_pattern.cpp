#include "records/date_pattern.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "records/error.hpp"
#include "records/scanner.hpp"

namespace sluice {
namespace {

bool is_offset(char letter) { return letter == 'X' || letter == 'Z'; }
bool is_number(char letter) { return letter != 0 && !is_offset(letter); }

void append_offset(std::string& out, char letter, size_t width, int offset) {
  if (letter == 'X' && offset == 0) {
    out += 'Z';
    return;
  }
  const int minutes = std::abs(offset) / 60;
  out += fmt::format("{}{:02}", offset < 0 ? '-' : '+', minutes / 60);
  if (letter == 'X' && width == 1 && minutes % 60 == 0) return;
  out += fmt::format("{}{:02}", letter == 'X' && width > 2 ? ":" : "", minutes % 60);
}

}  // namespace

DatePattern::DatePattern(std::string_view pattern) {
  bool quoted = false;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    if (c == '\'' && !pattern.substr(at + 1).starts_with('\'')) {
      quoted = !quoted;
      continue;
    }
    if (c == '\'') ++at;
    const char letter = !quoted && is_letter(c) ? c : '\0';
    if (parts_.empty() || parts_.back().letter != letter) parts_.push_back({letter});
    Part& part = parts_.back();
    ++part.width;
    part.literal += c;
    const bool known = letter == 0 || std::string_view("yMdHmsSXZ").find(c) != std::string::npos;
    if (!known || (letter == 'M' && part.width > 2) || (letter != 0 && part.width > 9)) {
      throw Error(Fault::Invalid,
                  fmt::format("`{}` is not supported in a date pattern; use yyyy, MM, dd, HH, mm, "
                              "ss, SSS and XXX, and put other letters in single quotes",
                              part.literal));
    }
  }
  if (quoted) throw Error(Fault::Invalid, "the date pattern has an unclosed quote");
}

std::optional<Moment> DatePattern::parse(std::string_view text) const {
  constexpr int64_t second = 1'000'000'000;
  Scanner scanner(text);
  Moment moment;
  const auto date = [&]() -> CivilDate& {
    return moment.date ? *moment.date : moment.date.emplace();
  };
  for (auto part = parts_.begin(); part != parts_.end(); ++part) {
    if (part->letter == 0) {
      if (!scanner.take(part->literal)) return std::nullopt;
      continue;
    }
    if (is_offset(part->letter)) {
      const auto spelling =
          scanner.rest().substr(0, scanner.rest().find_first_not_of("Z+-:0123456789"));
      moment.offset = parse_offset(spelling);
      if (!moment.offset || !scanner.take(spelling)) return std::nullopt;
      continue;
    }
    // A field's width binds only where no mark parts it from another: 2024112 could be two days.
    const auto next = part + 1;
    const bool abuts = next != parts_.end() && is_number(next->letter);
    const bool follows = part != parts_.begin() && is_number((part - 1)->letter);
    const bool full = abuts || part->letter == 'y' || (follows && part->width > 1);
    const size_t widest = part->letter == 'y' && part->width != 2 ? 4 : 2;
    const auto field = part->letter == 'S' ? scanner.billionths(abuts ? part->width : 9)
                                           : scanner.number(full ? widest : 1, widest);
    if (!field) return std::nullopt;
    switch (part->letter) {
      // Two digits mean 1969 to 2068, as in POSIX.
      case 'y': date().year = widest == 4 ? *field : *field + (*field < 69 ? 2000 : 1900); break;
      case 'M': date().month = *field; break;
      case 'd': date().day = *field; break;
      case 'S': moment.nanos += *field; break;
      case 'H':
        if (*field > 23) return std::nullopt;
        moment.nanos += second * 3600 * *field;
        break;
      default:
        if (*field > 59) return std::nullopt;
        moment.nanos += second * (part->letter == 'm' ? 60 : 1) * *field;
    }
  }
  return scanner.done() ? std::optional(moment) : std::nullopt;
}

void DatePattern::append(std::string& out, int64_t wall_micros, int offset) const {
  const int64_t days = floor_div(wall_micros, micros_per_day);
  const CivilDate date = CivilDate::from_days(days);
  const int64_t micros = wall_micros - (days * micros_per_day);
  const int64_t seconds = micros / micros_per_second;
  for (const Part& part : parts_) {
    const auto number = [&](int64_t field) { out += fmt::format("{:0{}}", field, part.width); };
    switch (part.letter) {
      case 0: out += part.literal; break;
      case 'y': number(part.width == 2 ? date.year % 100 : date.year); break;
      case 'M': number(date.month); break;
      case 'd': number(date.day); break;
      case 'H': number(seconds / 3600); break;
      case 'm': number(seconds / 60 % 60); break;
      case 's': number(seconds % 60); break;
      case 'S':
        out += fmt::format("{:06}000", micros % micros_per_second).substr(0, part.width);
        break;
      default: append_offset(out, part.letter, part.width, offset);
    }
  }
}

}  // namespace sluice
