#include "state/sqlite_dirty_rows.hpp"

#include <array>
#include <set>

#include "state/encoding.hpp"

namespace sluice {
namespace {

constexpr size_t page_rows = 500;
constexpr size_t page_bytes = size_t{1} << 20;

/// Task, attempt and first row.
using SpanKey = std::array<int64_t, 3>;

SpanKey key_of(const Span& span) {
  return {static_cast<int64_t>(span.task), span.attempt, span.first_row};
}

void drop_span(Database& database, const std::string& run, const SpanKey& key) {
  database.execute(
      "DELETE FROM dirty_rows WHERE run = ? AND task = ? AND attempt = ? AND span_start = ?", run,
      key[0], key[1], key[2]);
}

auto read_names(Database& database, const std::string& run, size_t dataset) {
  auto found = database.query("SELECT names FROM dirty_columns WHERE run = ? AND dataset = ?", run,
                              static_cast<int64_t>(dataset));
  return std::make_shared<const std::vector<std::string>>(
      found.next() ? unpack_names(found.text()) : std::vector<std::string>());
}

}  // namespace

void replace_dirty_rows(Database& database, const std::string& run, const Span& span,
                        std::span<const DirtyRow> rows) {
  const SpanKey key = key_of(span);
  drop_span(database, run, key);
  for (const DirtyRow& row : rows) {
    database.execute("INSERT INTO dirty_rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", run, key[0],
                     key[1], key[2], row.row, static_cast<int64_t>(row.dataset), row.source,
                     row.column, row.reason, row.detail, Database::Blob{pack_values(row.values)});
  }
  if (rows.empty() || !rows[0].names) return;
  database.execute("REPLACE INTO dirty_columns VALUES (?, ?, ?)", run,
                   static_cast<int64_t>(rows[0].dataset),
                   Database::Blob{pack_names(*rows[0].names)});
}

void drop_uncommitted_dirty_rows(Database& database, const std::string& run,
                                 std::span<const Committed> committed) {
  std::set<SpanKey> spans;
  for (auto kept = database.query(
           "SELECT DISTINCT task, attempt, span_start FROM dirty_rows WHERE run = ?", run);
       kept.next();) {
    spans.insert(SpanKey{kept.integer(), kept.integer(), kept.integer()});
  }
  for (const Committed& batch : committed) spans.erase(key_of(batch.span));
  for (const SpanKey& key : spans) drop_span(database, run, key);
}

std::optional<DirtyRow> DirtyCursor::next(Database& database) {
  if (page_.empty()) read_page(database);
  if (page_.empty()) return std::nullopt;
  DirtyRow row = std::move(page_.front());
  page_.pop_front();
  return row;
}

void DirtyCursor::read_page(Database& database) {
  auto rows = database.query(
      "SELECT task, attempt, span_start, row_number, dataset, source, column_name, reason, detail,"
      " row_values FROM dirty_rows"
      " WHERE run = ? AND (task, attempt, span_start, row_number) > (?, ?, ?, ?) AND task <= ?"
      " ORDER BY task, attempt, span_start, row_number",
      run_, task_, attempt_, span_start_, row_, last_task_);
  for (size_t bytes = 0; bytes < page_bytes && page_.size() < page_rows && rows.next();) {
    task_ = rows.integer();
    attempt_ = rows.integer();
    span_start_ = rows.integer();
    row_ = rows.integer();
    const auto dataset = static_cast<size_t>(rows.integer());
    DirtyRow row{rows.text(), row_, rows.text(), rows.text(), rows.text(), {}, dataset, attempt_};
    const std::string packed = rows.text();
    bytes += packed.size();
    row.values = unpack_values(packed);
    const bool like_previous = !page_.empty() && page_.back().dataset == dataset;
    row.names = like_previous ? page_.back().names : read_names(database, run_, dataset);
    page_.push_back(std::move(row));
  }
}

}  // namespace sluice
