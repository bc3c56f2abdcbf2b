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
/// after a deadlock or a lost connection.
class BatchWriter {
 public:
  BatchWriter(SharedRun& run, Warn warn) : run_(run), warn_(std::move(warn)) {}
  Settlement settle(const Records& records);

 private:
  class Attempt;

  Settlement persist(const Records& records, const ConvertedBatch& converted);
  SinkWriter::Fate reconnect(const Records& records, Error loss, int64_t& losses);

  SharedRun& run_;
  Warn warn_;
  std::unique_ptr<SinkWriter> sink_;
};

}  // namespace sluice
