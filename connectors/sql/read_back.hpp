#pragma once

#include <optional>
#include <string>

#include "connectors/sql/options.hpp"

namespace sluice::sql {

/// As `Sink::why_no_read_back`.
std::optional<std::string> why_no_read_back(const WriterOptions& options);

/// As `Sink::read_back`, for the table of `database` that the job wrote as `written`.
ReadBack read_back(const WriterOptions& options, const Database& database,
                   const std::string& written, const Load& load);

}  // namespace sluice::sql
