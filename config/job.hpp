#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/section.hpp"
#include "config/variables.hpp"
#include "records/formats.hpp"

namespace sluice {

inline constexpr int max_channels = 256;

struct Speed {
  int channels = 1;
  std::optional<int64_t> bytes;  ///< A second, over the whole job.
  std::optional<int64_t> records;
};

/// At most one is set. With neither, no row may be dirty.
struct ErrorLimit {
  std::optional<int64_t> records;
  std::optional<double> fraction;  ///< Of the rows read; judged when all are.
};

/// How a job meets lost connections.
struct Retry {
  int64_t attempts = 12;                      ///< In a row, the first included.
  std::optional<int64_t> pause_milliseconds;  ///< Without one, pauses double.
  int64_t wait_milliseconds = 30'000;         ///< For a failed attempt's work to stop.
  int64_t stall_seconds = 20;

  /// The pause after that many failures in a row.
  int64_t pause_after(int64_t failures) const;
};

struct JobSettings {
  std::optional<std::string> name;
  Speed speed;
  ErrorLimit error_limit;
  bool dry_run = false;
  bool verify = false;
  Formats formats;
  Retry retry;
  int64_t dirty_rows_logged = 10;  ///< Negative for all.
};

/// A job file with its variables filled in. The plugins read their own sections.
struct JobFile {
  JobSettings settings;
  Section root;
  Section reader;  ///< These two have `name` and `parameter`.
  Section writer;
};

/// `variables` win over the job's own `params`. `site_zone` serves if the job names no zone.
/// Throws `Error`.
JobFile read_job(std::string_view text, const std::string& origin, const Variables& variables,
                 const std::string& site_zone);

}  // namespace sluice
