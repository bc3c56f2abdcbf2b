#include "connectors/sql/key_order.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "records/text.hpp"

namespace sluice::sql {
namespace {

/// Whether the server sorts and compares the type alike, and Sluice can spell each of its values.
bool is_position(const ColumnType& type) {
  constexpr int64_t longest_sorted_whole = 255;
  if (type.name.starts_with("BIT") || type.zero_allowed || type.zone || !type.members.empty())
    return false;
  const bool maps_to_unicode = type.collation.starts_with("utf8") ||
                               type.collation.starts_with("latin1") ||
                               type.collation.starts_with("ascii");
  if (type.kind == Kind::Text)
    return type.max_characters <= longest_sorted_whole && maps_to_unicode;
  if (type.kind == Kind::Bytes) return type.max_bytes <= longest_sorted_whole;
  return type.kind == Kind::Int || type.kind == Kind::UInt || type.kind == Kind::Decimal ||
         type.kind == Kind::Date || type.kind == Kind::DateTime;
}

std::string spell(const Value& value, bool is_text) {
  if (value.kind == Kind::Bytes) return fmt::format("X'{}'", hex(value.text));
  if (is_text) return fmt::format("_utf8mb4 X'{}'", hex(value.text));
  std::string text = to_text(value);
  if (is_temporal(value.kind)) return quote(text, '\'');
  // A date that is not in the calendar is refused as a string, and taken as a number.
  if (value.kind == Kind::Text)
    std::erase_if(text, [](char c) { return !is_digit(c) && c != '.'; });
  return text;
}

}  // namespace

std::optional<KeyOrder> KeyOrder::find(const Database& database, const Table& table,
                                       const std::string& query) {
  if (!maps_rows_to_rows(query)) return std::nullopt;
  for (const UniqueIndex& index : table.unique_indexes) {
    const auto usable = [&](const std::string& name) {
      const TableColumn* column = table.find(name);
      return column != nullptr && (!table.loosely_typed || column->column.generates) &&
             !column->column.nullable && is_position(column->column.type);
    };
    if (index.partial || !std::ranges::all_of(index.columns, usable)) continue;
    KeyOrder order;
    for (const std::string& name : index.columns) {
      const std::string& sql =
          order.columns_.emplace_back(table.quoted + '.' + database.quote_name(name));
      order.is_text_.push_back(table.find(name)->column.type.kind == Kind::Text);
      // Naming the collation makes a run that began under another one refuse to resume.
      const std::string& collation = table.find(name)->column.type.collation;
      order.items_.push_back(order.is_text_.back()
                                 ? fmt::format("CONVERT({} USING utf8mb4) /* {} */", sql, collation)
                                 : sql);
    }
    return order;
  }
  return std::nullopt;
}

std::string KeyOrder::order_by() const { return " ORDER BY " + join(columns_, ", "); }

std::string KeyOrder::position(Cursor& cursor) const {
  std::vector<std::string> literals;
  literals.reserve(is_text_.size());
  for (const bool is_text : is_text_)
    literals.push_back(spell(cursor.extra(literals.size()), is_text));
  return join(literals, ",");
}

/// Spelt out column by column, since not every server uses an index to compare rows.
std::string KeyOrder::compare(const std::string& position, std::string_view strictly,
                              std::string_view at_last) const {
  // Positions come back from the target, whose users must not be able to run SQL on the source.
  static const RE2 literal(R"(-?[\d.]+|'[\d :.-]+'|(?:_utf8mb4 )?X'[0-9A-F]*')");
  const auto literals = split(position, ',');
  const auto is_literal = [](std::string_view text) { return RE2::FullMatch(text, literal); };
  if (literals.size() != columns_.size() || !std::ranges::all_of(literals, is_literal)) {
    throw Error(Fault::Failed,
                "cannot resume: the progress table holds a position that is no key of the source");
  }
  std::string condition = fmt::format("{} {} {}", columns_.back(), at_last, literals.back());
  for (size_t part = columns_.size() - 1; part-- > 0;) {
    condition = fmt::format("{0} {1} {2} OR ({0} = {2} AND ({3}))", columns_[part], strictly,
                            literals[part], condition);
  }
  return condition;
}

std::string KeyOrder::outside(std::span<const Span> spans) const {
  std::vector<std::string> conditions;
  for (const Span& span : spans) {
    std::vector<std::string> sides;
    if (!span.after.empty()) sides.push_back(compare(span.after, "<", "<="));
    if (!span.through.empty()) sides.push_back(compare(span.through, ">", ">"));
    conditions.push_back(sides.empty() ? "1 = 0" : '(' + join(sides, " OR ") + ')');
  }
  return join(conditions, " AND ");
}

}  // namespace sluice::sql
