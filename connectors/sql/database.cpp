#include "connectors/sql/database.hpp"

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

}  // namespace sluice::sql
