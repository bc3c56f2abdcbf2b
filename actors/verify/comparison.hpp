#pragma once

#include <cstddef>
#include <stop_token>
#include <string>
#include <vector>

#include "actors/plan.hpp"
#include "monitoring/verification.hpp"

namespace sluice {

/// One target, and all that the job copies to it.
struct Pairing {
  std::string target;
  std::vector<Task> source_tasks;
  ReadBack back;
  std::vector<Column> read_columns;  ///< As `back.source` gives them.
  std::vector<Task> target_tasks;
};

/// What one comparison may use.
struct ComparisonMeans {
  const Source& source;
  const Plan& plan;
  size_t readers = 1;  ///< On each side.
  size_t memory_bytes = 0;
  std::stop_source halt;
  std::function<void(std::string)> warn;
};

/// Reads both sides and sums the hashes of their rows into buckets. If any bucket's sums differ, it
/// reads them again, and sorts and pairs the rows of those buckets.
Verification compare(const Pairing& pairing, const ComparisonMeans& means);

}  // namespace sluice
