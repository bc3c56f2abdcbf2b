#include "monitoring/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "records/text.hpp"

namespace sluice {
namespace {

constexpr size_t max_entry_bytes = 16'000;

void write(spdlog::level::level_enum level, std::string_view message) {
  static spdlog::logger logger = [] {
    spdlog::logger created("sluice", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    created.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return created;
  }();
  logger.log(level, spdlog::string_view_t(excerpt(message, max_entry_bytes)));
}

}  // namespace

void log_info(std::string_view message) { write(spdlog::level::info, message); }

void log_warning(std::string_view message) { write(spdlog::level::warn, message); }

}  // namespace sluice
