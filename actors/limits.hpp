#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <shared_mutex>
#include <stop_token>

#include "config/job.hpp"
#include "records/accounts.hpp"

// Limits over a whole job. Readers and Writers consult them in the middle of blocking work, where
// they cannot wait for a message, so any thread may use them.

namespace sluice {

/// Holds a job to its `speed.record` and `speed.byte`.
class Throttle {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Throttle(const Speed& speed) : speed_(speed) {}
  /// Sleeps until a batch whose read began at `since` may pass.
  void admit(size_t rows, size_t bytes, Clock::time_point since, const std::stop_token& stop);

 private:
  Speed speed_;
  std::mutex mutex_;
  Clock::time_point spent_until_;
};

/// Holds a job to its `errorLimit`.
class ErrorBudget {
 public:
  explicit ErrorBudget(const ErrorLimit& limit) : limit_(limit) {}
  /// Throws `Error`, showing the row, if it is one too many.
  void charge(const DirtyRow& row);
  /// Counts the dirty rows of earlier attempts.
  void carry(int64_t rows) { dirty_ += limit_.fraction > 0 ? 0 : rows; }
  /// Takes back the rows of a batch that will be tried again.
  void refund(size_t rows) { carry(-static_cast<int64_t>(rows)); }
  bool exhausted() const { return dirty_ > limit_.records.value_or(0); }
  /// Throws `Error` if too large a share of a whole run is dirty.
  void judge(const Counts& counts) const;

 private:
  ErrorLimit limit_;
  std::atomic<int64_t> dirty_ = 0;
};

/// Lets a table's Writers work side by side, until deadlocks show that they must take turns.
class TableGate {
 public:
  struct Pass {
    std::shared_lock<std::shared_mutex> beside_others;
    std::unique_lock<std::shared_mutex> alone;
  };
  Pass enter();
  void note_contention() { ++contentions_; }

 private:
  std::shared_mutex mutex_;
  std::atomic<int> contentions_ = 0;
};

}  // namespace sluice
