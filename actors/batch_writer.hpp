#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actors/shared_run.hpp"

namespace sluice {

/// Rows on their way from a Reader to a Writer.
struct Records {
  Batch batch;
  Span span;
  int64_t bytes = 0;
};

/// What became of one batch.
struct Settlement {
  Counts counts;
  std::vector<std::string> dirty_notes;  ///< The first few dirty rows, for the log.
  std::optional<Error> failure;
};

/// A Writer's work: converts a batch, writes it, keeps its dirty rows and commits, and starts again
/// after a deadlock.
class BatchWriter {
 public:
  explicit BatchWriter(SharedRun& run) : run_(run) {}
  Settlement settle(const Records& records);

 private:
  class Attempt;

  SharedRun& run_;
  std::unique_ptr<SinkWriter> sink_;
};

}  // namespace sluice
