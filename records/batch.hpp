#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "records/types.hpp"
#include "records/value.hpp"

namespace arrow {
struct ArrayData;
class RecordBatch;
}  // namespace arrow

namespace sluice {

using RowIndex = uint32_t;
/// Some of a batch's rows, in order.
using Rows = std::span<const RowIndex>;

inline constexpr size_t max_row_bytes = size_t{1} << 30;

/// One Arrow array, read without Arrow's headers.
///
/// Each kind has its natural Arrow type, but for two. A decimal is a string. A column that holds a
/// value of another kind, such as a zero date as text, is `Any`: a binary whose first byte is the
/// value's kind.
class Array {
 public:
  Array(Kind kind, std::shared_ptr<arrow::ArrayData> data);

  Kind kind() const { return kind_; }
  bool has_nulls() const { return validity_ != nullptr; }
  const std::shared_ptr<arrow::ArrayData>& data() const { return data_; }

  Value operator[](size_t row) const {
    if (validity_ != nullptr && !bit(validity_, row)) return {};
    switch (kind_) {
      case Kind::Bool: return Value::of(kind_, bit(values_, row) ? 1 : 0);
      case Kind::Float: return Value::floating(kind_, static_cast<const float*>(values_)[row]);
      case Kind::Date: return Value::of(kind_, static_cast<const int32_t*>(values_)[row]);
      case Kind::Decimal:
      case Kind::Text:
      case Kind::Bytes: return Value::spelt(kind_, bytes_at(row));
      case Kind::Any: return untag(bytes_at(row));
      default: return Value::of(kind_, static_cast<const int64_t*>(values_)[row]);
    }
  }

 private:
  static bool bit(const void* bits, size_t index) {
    return ((static_cast<const uint8_t*>(bits)[index / 8] >> (index % 8)) & 1) != 0;
  }
  std::string_view bytes_at(size_t row) const {
    const auto* offsets = static_cast<const int32_t*>(values_);
    return {bytes_ + offsets[row], bytes_ + offsets[row + 1]};
  }
  static Value untag(std::string_view tagged);

  Kind kind_;
  std::shared_ptr<arrow::ArrayData> data_;
  const void* validity_ = nullptr;
  const void* values_ = nullptr;
  const char* bytes_ = nullptr;
};

/// Collects values into an `Array`, which turns `Any` if a value is of another kind.
class ArrayBuilder {
 public:
  explicit ArrayBuilder(Kind kind);

  void append(const Value& value) {
    if (value.kind != kind_ || kind_ == Kind::Any) [[unlikely]] {
      append_other(value);
    } else {
      store(value);
    }
  }

  /// Leaves the builder empty, with room for as much again.
  Array finish();

 private:
  void store(const Value& value) {
    switch (kind_) {
      case Kind::Float:
        narrow_.push_back(std::bit_cast<int32_t>(static_cast<float>(value.real())));
        break;
      case Kind::Bool:
      case Kind::Date: narrow_.push_back(static_cast<int32_t>(value.integer)); break;
      case Kind::Decimal:
      case Kind::Text:
      case Kind::Bytes:
      case Kind::Any:
        bytes_.append(value.text);
        narrow_.push_back(static_cast<int32_t>(bytes_.size()));
        break;
      default: wide_.push_back(value.integer);
    }
    ++rows_;
  }
  void append_other(const Value& value);
  void append_tagged(const Value& value);
  void start(Kind kind);

  Kind declared_;
  Kind kind_;
  size_t rows_ = 0;
  std::vector<RowIndex> nulls_;
  std::vector<int64_t> wide_;
  std::vector<int32_t> narrow_;  ///< Values, or offsets into `bytes_`.
  std::string bytes_;
};

/// An Arrow `RecordBatch`. Copies share its memory.
class Batch {
 public:
  Batch() = default;
  Batch(const std::vector<Array>& arrays, size_t rows);

  size_t rows() const;
  std::vector<Array> arrays() const;

 private:
  std::shared_ptr<arrow::RecordBatch> batch_;
};

struct BatchLimits {
  size_t rows = 0;
  size_t bytes = 0;  ///< Of memory. The row that passes this is the batch's last.
  int64_t milliseconds = 0;
};

/// What a Reader fills, a row at a time.
class BatchBuilder {
 public:
  BatchBuilder(const std::vector<Column>& columns, BatchLimits limits);

  void append(size_t column, const Value& value) {
    builders_[column].append(value);
    row_bytes_ += static_cast<size_t>(is_spelt(value.kind) ? value.text.size() : 8);
  }
  /// Throws `Error` if the row is larger than `max_row_bytes`.
  void end_row();
  bool full() const { return full_; }
  size_t rows() const { return rows_; }
  /// The size of the values: their bytes, or 8 for a number, a date or a NULL.
  size_t bytes() const { return bytes_; }

  /// Leaves the builder empty.
  Batch finish();

 private:
  std::vector<ArrayBuilder> builders_;
  BatchLimits limits_;
  size_t rows_ = 0;
  size_t bytes_ = 0;
  size_t row_bytes_ = 0;
  int64_t first_row_at_ = 0;
  bool full_ = false;
};

}  // namespace sluice
