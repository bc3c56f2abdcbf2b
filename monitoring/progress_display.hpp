#pragma once

#include <chrono>
#include <cstdio>
#include <string>
#include <string_view>

#include "monitoring/report.hpp"

namespace sluice {

/// Progress on one line. It has a share, and with `bar` a bar, if the source gave an estimate.
/// The rate is of the rows `moved` in `seconds`.
std::string progress_line(const Progress& progress, double seconds, bool bar);

/// Shows a run's progress: redrawn in place on a terminal, and as a plain line now and then
/// elsewhere. For one thread at a time.
class ProgressDisplay {
 public:
  explicit ProgressDisplay(std::FILE* stream);

  void update(const Progress& progress);
  /// Prints a line of its own, above the bar.
  void note(std::string_view text);
  /// Leaves the run's last counts on show.
  void finish(const Report& report);

 private:
  using Clock = std::chrono::steady_clock;
  void show(const Progress& progress);
  void print(const std::string& text) const;

  std::FILE* stream_;
  bool terminal_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point next_update_;
  Progress latest_;
  std::string bar_;  ///< As it is on the screen.
};

}  // namespace sluice
