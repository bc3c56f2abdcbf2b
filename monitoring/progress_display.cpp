#include "monitoring/progress_display.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "monitoring/display.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;

constexpr int64_t bar_width = 20;
constexpr std::string_view erase_line = "\r\x1b[K";

/// A line that wrapped could not be redrawn.
size_t usable_columns(std::FILE* terminal) {
  winsize size{};
  if (::ioctl(fileno(terminal), TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return 79;
  return size.ws_col - 1U;
}

}  // namespace

std::string progress_line(const Progress& progress, double seconds, bool bar) {
  const int64_t read = progress.counts.read();
  std::string line;
  if (const int64_t expected = progress.expected_rows.value_or(0); expected > 0) {
    // An estimate can be low, so only the exact number shows as complete.
    const int64_t percent = read == expected ? 100 : std::min<int64_t>(read * 100 / expected, 99);
    if (bar) {
      line = fmt::format("[{:<{}}] ", std::string(percent * bar_width / 100, '#'), bar_width);
    }
    line += fmt::format("{}%  ", percent);
  }
  const auto rate =
      static_cast<int64_t>(static_cast<double>(progress.moved.read()) / std::max(seconds, 0.001));
  line += fmt::format("{} rows  {} rows/s  ", show_count(read), show_count(rate));
  if (progress.counts.dirty > 0) line += show_count(progress.counts.dirty) + " dirty  ";
  return line + show_duration(seconds);
}

ProgressDisplay::ProgressDisplay(std::FILE* stream)
    : stream_(stream),
      terminal_(::isatty(fileno(stream)) == 1),
      next_update_(started_ + (terminal_ ? 100ms : 1s)) {}

void ProgressDisplay::update(const Progress& progress) {
  latest_ = progress;
  const auto now = Clock::now();
  if (now < next_update_) return;
  // Plain lines grow rarer, so that a long job does not flood its log.
  next_update_ =
      now + (terminal_ ? 100ms : std::clamp<Clock::duration>((now - started_) / 5, 1s, 30s));
  show(progress);
}

void ProgressDisplay::note(std::string_view text) {
  print(fmt::format("{}{}\n{}", bar_.empty() ? "" : erase_line, printable(text), bar_));
}

void ProgressDisplay::finish(const Report& report) {
  if (report.counts.read() > 0) {
    const bool complete = report.status == Outcome::Succeeded;
    latest_.counts = report.counts;
    if (complete) latest_.expected_rows = report.counts.read();
    show(latest_);
  }
  if (!bar_.empty()) print("\n");
  bar_.clear();
}

void ProgressDisplay::show(const Progress& progress) {
  const std::chrono::duration<double> elapsed = Clock::now() - started_;
  const std::string line = progress_line(progress, elapsed.count(), terminal_);
  if (terminal_) {
    bar_ = line.substr(0, usable_columns(stream_));
    print(fmt::format("{}{}", erase_line, bar_));
  } else {
    print(fmt::format("progress: {}\n", line));
  }
}

void ProgressDisplay::print(const std::string& text) const {
  // A stream that nobody reads any more is no reason to fail the job.
  std::fputs(text.c_str(), stream_);
  std::fflush(stream_);
}

}  // namespace sluice
