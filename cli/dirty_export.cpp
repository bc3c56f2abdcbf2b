#include "cli/dirty_export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "monitoring/display.hpp"
#include "monitoring/report_json.hpp"
#include "records/text.hpp"

namespace sluice {
namespace {

constexpr size_t piece_bytes = size_t{64} << 10;

/// Quoted, and led by an apostrophe if a spreadsheet could take it for a formula. Text that starts
/// with one gets another, so that dropping the first always gives the text back.
std::string csv_text(std::string_view text) {
  constexpr std::array<std::string_view, 8> signs{"=", "+", "-", "@", "＝", "＋", "－", "＠"};
  const std::string_view visible = trim(text);
  const bool guarded =
      std::ranges::any_of(signs, [&](auto sign) { return visible.starts_with(sign); }) ||
      (!text.empty() && (text[0] == '\'' || static_cast<unsigned char>(text[0]) < ' '));
  return fmt::format("\"{}{}\"", guarded ? "'" : "", replace_all(std::string(text), "\"", "\"\""));
}

std::string csv_cell(const Value& value) {
  if (value.is_null()) return "";
  std::string text = to_text(value);
  const bool plain_number = value.kind >= Kind::Int && value.kind <= Kind::Decimal &&
                            text.find_first_not_of("0123456789.e+-") == std::string::npos;
  return plain_number ? text : csv_text(text);
}

std::string csv_header(const std::vector<std::string>& names) {
  std::string line = "source,attempt,row,column,reason,detail";
  for (const std::string& name : names) line += ',' + csv_text(name);
  return line + "\r\n";
}

std::string csv_line(const DirtyRow& row) {
  std::string line = fmt::format("{},{},{},{},{},{}", csv_text(row.source), row.attempt, row.row,
                                 csv_text(row.column), csv_text(row.reason), csv_text(row.detail));
  for (const OwnedValue& value : row.values) line += ',' + csv_cell(value.view());
  return line + "\r\n";
}

std::string json_line(const DirtyRow& row) {
  Json values = Json::array();
  for (const OwnedValue& value : row.values)
    values.push_back(value.view().is_null() ? Json() : Json(to_text(value.view())));
  return to_text(Json{{"source", row.source},
                      {"attempt", row.attempt},
                      {"row", row.row},
                      {"column", row.column},
                      {"reason", row.reason},
                      {"detail", row.detail},
                      {"names", *row.names},
                      {"values", std::move(values)}}) +
         '\n';
}

/// Its columns widen as rows need it, since the rows to come are not known.
class Table {
 public:
  std::string line(const DirtyRow& row) {
    const std::string number = row.attempt == 1
                                   ? std::to_string(row.row)
                                   : fmt::format("{} (attempt {})", row.row, row.attempt);
    std::string body = spell({row.source, number, row.column, row.reason}, describe_values(row));
    if (std::exchange(has_header_, true)) return body;
    return spell({"SOURCE", "ROW", "COLUMN", "REASON"}, "VALUES") + body;
  }

 private:
  std::string spell(const std::array<std::string, 4>& cells, const std::string& last) {
    std::string text;
    for (size_t index = 0; index < cells.size(); ++index) {
      const std::string cell = excerpt(cells.at(index), 300);
      widths_.at(index) = std::max(widths_.at(index), count_characters(cell));
      text += fmt::format("{:<{}}  ", cell, widths_.at(index));
    }
    return text + printable(last) + '\n';
  }

  std::array<size_t, 4> widths_{6, 7, 6, 6};
  bool has_header_ = false;
};

}  // namespace

void export_dirty_rows(const DirtyFeed& rows, DirtyFormat format,
                       const std::function<void(std::string_view)>& write) {
  std::optional<DirtyRow> row = rows();
  std::string piece;
  if (format == DirtyFormat::Csv) piece = row ? csv_header(*row->names) : csv_header({});
  for (Table table; row; row = rows()) {
    switch (format) {
      case DirtyFormat::Table: piece += table.line(*row); break;
      case DirtyFormat::Csv: piece += csv_line(*row); break;
      case DirtyFormat::JsonLines: piece += json_line(*row); break;
    }
    if (piece.size() >= piece_bytes) write(std::exchange(piece, {}));
  }
  write(piece);
}

}  // namespace sluice
