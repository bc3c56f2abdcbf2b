#pragma once

#include <string_view>

// The process's log, on the standard error: one line an entry, timed in UTC. Any thread may write.
namespace sluice {

void log_info(std::string_view message);
void log_warning(std::string_view message);

}  // namespace sluice
