#include "records/accounts.hpp"

#include <fmt/format.h>

#include "records/text.hpp"

namespace sluice {

std::string describe_fault(const DirtyRow& row) {
  return fmt::format("row {} of {}{}: {}", row.row, row.source,
                     row.column.empty() ? "" : ", column " + row.column, row.reason);
}

std::string describe_values(const DirtyRow& row) {
  constexpr size_t value_bytes = 60;
  constexpr size_t detail_bytes = 300;
  std::vector<std::string> values;
  values.reserve(row.values.size());
  for (const OwnedValue& owned : row.values) {
    const Value value = owned.view();
    values.push_back(value.is_null() ? "NULL" : '"' + excerpt(to_text(value), value_bytes) + '"');
  }
  return fmt::format("{}{}the row is ({})", excerpt(row.detail, detail_bytes),
                     row.detail.empty() ? "" : "; ", join(values, ", "));
}

}  // namespace sluice
