#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace sluice {

/// Parses a job or settings file within the limits of `section.hpp`. Comments are allowed. A number
/// with a fraction, or too large for 64 bits, becomes a string, so that it keeps every digit.
/// Errors give the line and never quote the text, which may hold a password.
nlohmann::json parse_json(std::string_view text, const std::string& origin);

/// Throws `Error` if `text` is larger than a document may be.
void check_document_size(std::string_view text, std::string_view origin);

/// The length of the comment that `text` starts with, or 0.
size_t comment_length(std::string_view text);

}  // namespace sluice
