#include "state/run_record.hpp"

#include <fmt/chrono.h>

#include "state/crypto.hpp"

namespace sluice {
namespace {

std::tm in_utc(Instant instant) {
  return fmt::gmtime(std::chrono::system_clock::to_time_t(instant));
}

}  // namespace

Instant current_instant() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

std::string to_string(Instant instant) {
  return fmt::format("{:%FT%T}.{:03}Z", in_utc(instant), instant.time_since_epoch().count() % 1000);
}

std::string new_run_id() {
  return fmt::format("{:%Y%m%d-%H%M%S}-{}", in_utc(current_instant()), random_hex(5));
}

}  // namespace sluice
