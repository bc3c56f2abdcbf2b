#pragma once

#include <optional>

#include "monitoring/report_json.hpp"
#include "monitoring/verification.hpp"

namespace sluice {

/// The counts, for anyone.
Json verification_json(const Verification& verification);

/// The named rows, for the job's owner.
Json named_rows_json(const Verification& verification);

/// Reads the counts, and the named rows under `rows` if they are there. Nothing for a null.
std::optional<Verification> parse_verification(const Json& json);

}  // namespace sluice
