#include "service/trouble.hpp"

#include <exception>

#include "monitoring/log.hpp"
#include "service/bell.hpp"

namespace sluice {

using namespace std::chrono_literals;

bool Trouble::attempt(const std::function<void()>& action) {
  try {
    action();
    if (present_.exchange(false)) log_info(activity_ + " works again");
  } catch (const std::exception& error) {
    const auto now = std::chrono::steady_clock::now();
    if (!present_.exchange(true) || now >= next_reminder_) {
      log_warning(activity_ + " failed: " + error.what());
      next_reminder_ = now + 30s;
    }
  }
  return !present_;
}

bool Trouble::persist(const std::stop_token& stop, const std::function<void()>& action) {
  while (!attempt(action)) {
    if (stop.stop_requested()) return false;
    rest(500ms, stop);
  }
  return true;
}

void Trouble::repeat(const std::stop_token& stop, const std::function<void()>& action) {
  while (!stop.stop_requested()) {
    if (!attempt(action)) rest(500ms, stop);
  }
}

}  // namespace sluice
