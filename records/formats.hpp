#pragma once

#include <optional>
#include <string>
#include <vector>

#include "records/date_pattern.hpp"
#include "records/zone.hpp"

namespace sluice {

/// A job's `common.column` settings. Without a pattern, values have their standard spelling.
struct Formats {
  Zone zone = Zone::fixed("GMT+8", 8 * 3600);
  std::string encoding = "UTF-8";  ///< Between text and bytes.
  std::optional<DatePattern> datetime;
  std::optional<DatePattern> date;
  std::optional<DatePattern> time;
  std::vector<DatePattern> extra;  ///< For reading only.
};

}  // namespace sluice
