#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "monitoring/report.hpp"

namespace sluice {

using Json = nlohmann::ordered_json;

/// One line. Bytes that are not UTF-8 are replaced.
std::string to_text(const Json& json);

Json counts_json(const Counts& counts);

/// The report for anyone: its `error` has no detail, and a length that any broker takes.
Json public_report(const Report& report);

/// The report's JSON for the job's owner, whose `error` includes the detail.
std::string owner_report(const Report& report);

/// Reads either form. Throws `Error` if `text` is no report.
Report parse_report(std::string_view text);

}  // namespace sluice
