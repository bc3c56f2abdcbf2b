#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Values as a person reads them.
namespace sluice {

/// Such as `1,234,567`.
std::string show_count(int64_t count);
/// Such as `12.3 MB`.
std::string show_bytes(int64_t bytes);
/// Such as `0.25 s` or `1:02:03`.
std::string show_duration(double seconds);

/// `text` with its control characters spelt out, so that data cannot command a terminal.
/// Line breaks stay.
std::string printable(std::string_view text);

}  // namespace sluice
