#pragma once

#include <cstdint>
#include <stop_token>

namespace sluice {

/// False if a stop cut it short.
bool pause(const std::stop_token& stop, int64_t milliseconds);

/// Both throw `Fault::Cancelled` once a stop is requested.
void throw_if_stopped(const std::stop_token& stop);
void sleep_unless_stopped(const std::stop_token& stop, int64_t milliseconds);

}  // namespace sluice
