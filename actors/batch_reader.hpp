#pragma once

#include <memory>
#include <optional>

#include "actors/batch_writer.hpp"

namespace sluice {

/// A Reader's work: cuts a task into batches, and goes on from the last one after a lost
/// connection.
class BatchReader {
 public:
  BatchReader(SharedRun& run, Warn warn) : run_(run), warn_(std::move(warn)) {}

  struct Next {
    std::optional<Records> records;
    bool more = false;
  };
  /// `task` stays the same until there is no more of it. Throws `Error`.
  Next next(size_t task);

 private:
  Next read(size_t index);

  SharedRun& run_;
  Warn warn_;
  std::unique_ptr<SourceReader> source_;
  std::optional<BatchBuilder> builder_;  ///< While a task is open.
  Span sent_;                            ///< All of the task that has gone to Writers.
};

}  // namespace sluice
