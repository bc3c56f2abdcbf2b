#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "monitoring/verification.hpp"
#include "records/accounts.hpp"

namespace sluice {

/// A run so far. Counts fall only when the run resumes or restarts.
struct Progress {
  Counts counts;
  std::optional<int64_t> expected_rows;  ///< The source's estimate, if it has one.
  int64_t queued_batches = 0;            ///< Sent to Writers and not yet settled.
  double reader_wait_seconds = 0;        ///< Readers had no credit: the target is the bottleneck.
  double writer_wait_seconds = 0;        ///< Writers had no batch: the source is the bottleneck.
  Counts moved;  ///< All that this process has settled for the run. It only grows, as waits do.
};

enum class Outcome { Succeeded, Failed, Cancelled };

std::string_view to_string(Outcome outcome);

/// How a run ended. Secrets are already hidden.
struct Report {
  std::string run;
  Outcome status = Outcome::Failed;
  Counts counts;
  double seconds = 0;
  std::string error;         ///< As `Error::what()`.
  std::string error_detail;  ///< As `Error::detail()`: for the job's owner, never for an event.
  bool refused = false;      ///< The job was found invalid before it changed anything.
  int64_t resumes = 0;       ///< How often the run went on, each time on a new snapshot.
  std::optional<Verification> verification;  ///< If source and target were compared.
};

/// The error with its detail, for the job's owner.
std::string full_error(const Report& report);

/// The report as lines for the job's owner.
std::string describe(const Report& report);

/// A line for each count.
std::string describe(const Counts& counts);

}  // namespace sluice
