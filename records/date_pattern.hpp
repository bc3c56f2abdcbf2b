#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "records/calendar.hpp"

namespace sluice {

/// A Java date pattern with the numeric fields `y M d H m s S`, the offsets `X Z`, and quoting.
class DatePattern {
 public:
  /// Throws `Error` for any other letter.
  explicit DatePattern(std::string_view pattern);

  /// Reads all of `text`. Fields never roll over, but the date may not exist.
  std::optional<Moment> parse(std::string_view text) const;
  /// `offset` is in seconds east of UTC.
  void append(std::string& out, int64_t wall_micros, int offset) const;

 private:
  struct Part {
    char letter = 0;  ///< 0 for literal text.
    size_t width = 0;
    std::string literal;
  };
  std::vector<Part> parts_;
};

}  // namespace sluice
