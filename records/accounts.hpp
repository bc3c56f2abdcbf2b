#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "records/value.hpp"

namespace sluice {

/// Rows whose fate is settled, so `read()` is always the sum of the four outcomes.
struct Counts {
  int64_t written = 0;
  int64_t skipped = 0;   ///< Left out by `insert ignore`.
  int64_t filtered = 0;  ///< Dropped by a transformer.
  int64_t dirty = 0;
  int64_t adjusted = 0;  ///< Rows, not dirty, in which a ruled exception changed a value.
  int64_t bytes = 0;     ///< The size of the values read.

  int64_t read() const { return written + skipped + filtered + dirty; }

  Counts& operator+=(const Counts& other) {
    written += other.written;
    skipped += other.skipped;
    filtered += other.filtered;
    dirty += other.dirty;
    adjusted += other.adjusted;
    bytes += other.bytes;
    return *this;
  }
  bool operator==(const Counts&) const = default;
};

/// The part of the source that one batch covers. `attempt`, `task` and `first_row` identify it.
struct Span {
  size_t task = 0;
  int64_t first_row = 0;  ///< Counted from 0 within this attempt at the task.
  int64_t rows = 0;
  int64_t attempt = 1;  ///< Rises each time that the run resumes.
  /// The source's own names for the last row before the batch, and for the batch's last. The
  /// first is empty at the task's start, and the second at its end.
  std::string after;
  std::string through;
};

/// A batch that the target has recorded with its rows.
struct Committed {
  Span span;
  Counts counts;
};

/// A `Value` that outlives its batch.
struct OwnedValue {
  Kind kind = Kind::Null;
  int64_t integer = 0;
  std::string text;

  static OwnedValue of(const Value& value) {
    return {value.kind, value.integer, std::string(value.text)};
  }
  Value view() const { return {kind, integer, text}; }
  bool operator==(const OwnedValue&) const = default;
};

/// A row that the target cannot take unchanged.
struct DirtyRow {
  std::string source;  ///< The task's label: its table or query, and its part.
  int64_t row = 0;     ///< Counted from 1 within the task.
  std::string column;  ///< Empty when the fault is not one column's, as with a duplicate key.
  std::string reason;  ///< Holds no data.
  std::string detail;  ///< The server's own words, which may quote data.
  std::vector<OwnedValue> values;  ///< The whole row as it was read.
  size_t dataset = 0;
  int64_t attempt = 1;  ///< As in `Span`. Each attempt counts `row` anew.
  std::shared_ptr<const std::vector<std::string>> names;  ///< Of the columns of `values`.
};

/// Gives the next row at each call, and nothing after the last.
using DirtyFeed = std::function<std::optional<DirtyRow>()>;

/// The dirty rows that one task has left. They come in the same order each time.
struct DirtyPart {
  size_t dataset = 0;
  int64_t rows = 0;
  std::function<DirtyFeed()> open;
};

/// The row's position and the reason, with no data.
std::string describe_fault(const DirtyRow& row);

/// The server's words and the row's values, each cut to a length that suits a log.
std::string describe_values(const DirtyRow& row);

}  // namespace sluice
