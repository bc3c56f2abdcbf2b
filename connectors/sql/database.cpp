#include "connectors/sql/database.hpp"

#include <algorithm>

#include "records/text.hpp"

namespace sluice::sql {

const TableColumn* Table::find(std::string_view column) const {
  const TableColumn* found = nullptr;
  for (const TableColumn& candidate : columns) {
    if (candidate.column.name == column) return &candidate;
    if (equal_ignoring_case(candidate.column.name, column)) found = &candidate;
  }
  return found;
}

std::string Database::quoted(const TableName& table) const {
  return (table.schema.empty() ? "" : quote_name(table.schema) + '.') + quote_name(table.name);
}

bool Database::has_table(const TableName& table) {
  return std::ranges::count(list_tables(table.schema, table.name), table.name) > 0;
}

}  // namespace sluice::sql
