#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "monitoring/report.hpp"
#include "service/kafka/client.hpp"

namespace sluice {

/// A job that has been sent to a service through Kafka.
class Submission {
 public:
  /// Where in the events topic the job's events may be.
  enum class History {
    Ignored,  ///< Nobody will wait for them.
    None,     ///< The id is new, so they are yet to come.
    Unknown,  ///< The job may have run already, and will then not run again.
  };

  /// Returns when a broker has `text`, a job whose id is `id`. Throws `Error` otherwise.
  Submission(KafkaSettings settings, std::string id, const std::string& text, History history,
             const std::stop_token& stop);

  const kafka::Position& position() const { return position_; }

  /// Blocks until the job's report arrives, or `stop` is requested.
  std::optional<Report> await_report(const std::function<void(const std::string&)>& on_stage,
                                     const std::stop_token& stop) const;

 private:
  KafkaSettings settings_;
  std::string id_;
  std::string hash_;
  std::vector<kafka::Position> events_start_;
  kafka::Position position_;
};

}  // namespace sluice
