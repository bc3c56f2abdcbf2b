#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "monitoring/report.hpp"

namespace sluice {

/// A service's Prometheus metrics. Any thread may use them.
class Metrics {
  struct Families;
  struct JobSeries;

 public:
  /// Adds one run to the series of its job's name. For one thread at a time.
  class Meter {
   public:
    void update(const Progress& progress);
    void finish(const Report& report);

   private:
    friend class Metrics;
    explicit Meter(const JobSeries& series) : series_(&series) {}

    const JobSeries* series_;
    Progress counted_;
  };

  /// Jobs past the first `max_job_names` names share the name `(other)`.
  explicit Metrics(size_t max_job_names);
  ~Metrics();

  /// Must not outlive the metrics.
  Meter meter(const std::optional<std::string>& job_name);

  void count_submission(std::string_view verdict);
  void set_runs(std::string_view state, int64_t count);
  void set_unsent_events(int64_t count);
  void set_consumer_lag(int64_t messages);

  /// In Prometheus's text format.
  std::string text() const;

 private:
  std::unique_ptr<Families> families_;
};

}  // namespace sluice
