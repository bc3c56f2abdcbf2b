#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <utility>

namespace sluice {

/// Tells a waiting thread that there may be work. A ring that nobody waits for is remembered.
class Bell {
 public:
  void ring() {
    const std::scoped_lock lock(mutex_);
    rung_ = true;
    changed_.notify_one();
  }

  /// Returns on a ring or a stop request.
  void wait(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [&] { return std::exchange(rung_, false); });
  }

  /// Returns on a ring, on a stop request, or when `patience` runs out.
  void wait(std::chrono::milliseconds patience, const std::stop_token& stop = {}) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, patience, [&] { return std::exchange(rung_, false); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool rung_ = false;
};

/// A sleep that a stop request ends.
inline void rest(std::chrono::milliseconds time, const std::stop_token& stop) {
  Bell().wait(time, stop);
}

}  // namespace sluice
