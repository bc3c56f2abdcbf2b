#include "records/batch.hpp"

#include <arrow/array/builder_base.h>  // Or clang-tidy takes Arrow's ArrayBuilder for ours.
#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <cstring>
#include <ctime>
#include <utility>

#include "records/error.hpp"

namespace sluice {
namespace {

bool has_offsets(Kind kind) { return is_spelt(kind) || kind == Kind::Any; }

std::shared_ptr<arrow::DataType> arrow_type(Kind kind) {
  switch (kind) {
    case Kind::Bool: return arrow::boolean();
    case Kind::Int: return arrow::int64();
    case Kind::UInt: return arrow::uint64();
    case Kind::Float: return arrow::float32();
    case Kind::Double: return arrow::float64();
    case Kind::Decimal:
    case Kind::Text: return arrow::utf8();
    case Kind::Date: return arrow::date32();
    case Kind::Time: return arrow::duration(arrow::TimeUnit::MICRO);
    case Kind::DateTime: return arrow::timestamp(arrow::TimeUnit::MICRO);
    case Kind::Instant: return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    default: return arrow::binary();
  }
}

/// Hands a container's memory to Arrow, and reserves a little more than that for the next batch.
template <class Container>
std::shared_ptr<arrow::Buffer> release(Container& container) {
  constexpr size_t most_worth_reserving = size_t{8} << 20;
  Container full = std::exchange(container, {});
  container.reserve(std::min(full.size() + (full.size() / 16), most_worth_reserving));
  if constexpr (std::is_same_v<Container, std::string>) {
    return arrow::Buffer::FromString(std::move(full));
  } else {
    return arrow::Buffer::FromVector(std::move(full));
  }
}

/// Cheap enough to ask for at every row.
int64_t coarse_milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return (now.tv_sec * 1000) + (now.tv_nsec / 1'000'000);
}

}  // namespace

Array::Array(Kind kind, std::shared_ptr<arrow::ArrayData> data)
    : kind_(kind), data_(std::move(data)), values_(data_->buffers[1]->data()) {
  if (data_->buffers[0]) validity_ = data_->buffers[0]->data();
  if (has_offsets(kind_)) bytes_ = data_->buffers[2]->data_as<char>();
}

Value Array::untag(std::string_view tagged) {
  Value value{static_cast<Kind>(tagged[0])};
  if (is_spelt(value.kind)) {
    value.text = tagged.substr(1);
  } else {
    std::memcpy(&value.integer, &tagged[1], sizeof value.integer);
  }
  return value;
}

ArrayBuilder::ArrayBuilder(Kind kind)
    : declared_(kind == Kind::Null ? Kind::Any : kind), kind_(declared_) {
  start(declared_);
}

void ArrayBuilder::start(Kind kind) {
  kind_ = kind;
  rows_ = 0;
  nulls_.clear();
  narrow_.assign(has_offsets(kind_) ? 1 : 0, 0);
}

void ArrayBuilder::append_other(const Value& value) {
  if (kind_ != Kind::Any && !value.is_null()) {
    const size_t rows = rows_;
    const Array earlier = finish();
    start(Kind::Any);
    for (size_t row = 0; row < rows; ++row) append_tagged(earlier[row]);
  }
  append_tagged(value);
}

void ArrayBuilder::append_tagged(const Value& value) {
  if (value.is_null()) {
    nulls_.push_back(static_cast<RowIndex>(rows_));
  } else {
    bytes_ += static_cast<char>(value.kind);
    if (!is_spelt(value.kind)) {
      bytes_.append(reinterpret_cast<const char*>(&value.integer), sizeof value.integer);
    }
  }
  store(value);
}

Array ArrayBuilder::finish() {
  if (bytes_.size() > static_cast<size_t>(std::numeric_limits<int32_t>::max())) {
    throw Error(Fault::Failed, "one column of a batch holds more than 2 GiB");
  }
  arrow::BufferVector buffers(1);
  const size_t bitmap_bytes = (rows_ + 7) / 8;
  if (!nulls_.empty()) {
    std::vector<uint8_t> valid(bitmap_bytes, 0xFF);
    for (const RowIndex row : nulls_) valid[row / 8] ^= 1U << (row % 8);
    buffers[0] = arrow::Buffer::FromVector(std::move(valid));
  }
  if (kind_ == Kind::Bool) {
    std::vector<uint8_t> bits(bitmap_bytes);
    for (size_t row = 0; row < rows_; ++row) bits[row / 8] |= narrow_[row] << (row % 8);
    buffers.push_back(arrow::Buffer::FromVector(std::move(bits)));
  } else {
    buffers.push_back(wide_.empty() ? release(narrow_) : release(wide_));
  }
  if (has_offsets(kind_)) buffers.push_back(release(bytes_));
  Array array(kind_, arrow::ArrayData::Make(arrow_type(kind_), static_cast<int64_t>(rows_),
                                            std::move(buffers), std::ssize(nulls_)));
  start(declared_);
  return array;
}

// Names belong to the plan, so each field's name carries what its Arrow type cannot: its kind.
Batch::Batch(const std::vector<Array>& arrays, size_t rows) {
  arrow::FieldVector fields;
  arrow::ArrayDataVector data;
  for (const Array& array : arrays) {
    fields.push_back(arrow::field({static_cast<char>(array.kind())}, array.data()->type));
    data.push_back(array.data());
  }
  batch_ = arrow::RecordBatch::Make(arrow::schema(std::move(fields)), static_cast<int64_t>(rows),
                                    std::move(data));
}

size_t Batch::rows() const { return batch_->num_rows(); }

std::vector<Array> Batch::arrays() const {
  std::vector<Array> arrays;
  arrays.reserve(batch_->num_columns());
  for (int column = 0; column < batch_->num_columns(); ++column) {
    arrays.emplace_back(static_cast<Kind>(batch_->column_name(column)[0]),
                        batch_->column_data(column));
  }
  return arrays;
}

BatchBuilder::BatchBuilder(const std::vector<Column>& columns, BatchLimits limits)
    : limits_(limits) {
  builders_.reserve(columns.size());
  for (const Column& column : columns) builders_.emplace_back(column.type.kind);
}

void BatchBuilder::end_row() {
  if (row_bytes_ > max_row_bytes)
    throw Error(Fault::Failed, "a row is larger than the limit of 1 GiB");
  const int64_t now = coarse_milliseconds();
  if (rows_++ == 0) first_row_at_ = now;
  bytes_ += std::exchange(row_bytes_, 0);
  const size_t offset_bytes = rows_ * builders_.size() * sizeof(int32_t);
  full_ = rows_ >= limits_.rows || bytes_ + offset_bytes >= limits_.bytes ||
          now - first_row_at_ >= limits_.milliseconds;
}

Batch BatchBuilder::finish() {
  std::vector<Array> arrays;
  arrays.reserve(builders_.size());
  for (ArrayBuilder& builder : builders_) arrays.push_back(builder.finish());
  bytes_ = 0;
  full_ = false;
  return {arrays, std::exchange(rows_, 0)};
}

}  // namespace sluice
