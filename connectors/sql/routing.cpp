#include "connectors/sql/routing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/section.hpp"
#include "records/text.hpp"

namespace sluice::sql {
namespace {

using Columns = std::vector<const TableColumn*>;

const Conversion::Route* route_to(const Routes& routes, const std::string& column) {
  const auto route =
      std::ranges::find(routes, column, [](const auto& r) -> const auto& { return r.to.name; });
  return route == routes.end() ? nullptr : &*route;
}

Columns named_columns(const Table& table, const std::vector<std::string>& names) {
  Columns columns;
  for (const std::string& name : names) {
    const TableColumn* column = columns.emplace_back(table.find(name));
    if (column != nullptr && column->computed) {
      throw Error(Fault::Invalid,
                  fmt::format("{} is a generated column of {}; leave it out on both sides", name,
                              table.name.name));
    }
    if (column != nullptr) continue;
    std::vector<std::string> known;
    known.reserve(table.columns.size());
    for (const TableColumn& other : table.columns) known.push_back(other.column.name);
    const auto likely = nearest(name, known);
    throw Error(Fault::Invalid,
                fmt::format("table {} has no column {}; {}", table.name.name, excerpt(name, 64),
                            likely ? "did you mean " + *likely + "?"
                                   : "it has " + excerpt(join(known, ", "), 400)));
  }
  return columns;
}

}  // namespace

Routes route_columns(const Dataset& dataset, const Table& table,
                     const std::vector<std::string>& names) {
  std::vector<size_t> inputs(dataset.columns.size());
  std::ranges::generate(inputs, [next = size_t{0}]() mutable { return next++; });
  Columns outputs = named_columns(table, names);
  if (names.empty()) {
    for (const TableColumn& column : table.columns) {
      if (!column.hidden) outputs.push_back(&column);
    }
    const auto stored =
        static_cast<size_t>(std::ranges::count(outputs, false, &TableColumn::computed));
    if (stored + dataset.computed.size() == inputs.size()) {
      std::erase_if(inputs,
                    [&](size_t input) { return std::ranges::count(dataset.computed, input) > 0; });
    }
    // A query does not tell which of its columns are generated, so those drop out by name.
    for (const TableColumn* output : outputs) {
      if (!output->computed || inputs.size() <= stored) continue;
      std::erase_if(inputs, [&](size_t input) {
        return equal_ignoring_case(dataset.columns[input].name, output->column.name);
      });
    }
    std::erase_if(outputs, [](const auto* column) { return column->computed; });
  }
  if (outputs.size() != inputs.size()) throw width_mismatch(inputs.size(), outputs.size());
  Routes routes;
  for (size_t position = 0; position < inputs.size(); ++position) {
    routes.push_back(
        {inputs[position], dataset.columns[inputs[position]], outputs[position]->column});
  }
  return routes;
}

bool generates_ids(const Table& table, const Routes& routes) {
  return std::ranges::any_of(table.columns, [&](const TableColumn& column) {
    if (!column.column.generates) return false;
    const auto* route = route_to(routes, column.column.name);
    // Empty text becomes NULL.
    return route == nullptr || route->from.nullable || route->from.constant ||
           route->from.type.kind == Kind::Text;
  });
}

bool keys_stay_distinct(const Dataset& dataset, const Table& table, const Routes& routes) {
  return std::ranges::all_of(table.unique_indexes, [&](const UniqueIndex& index) {
    const auto reaches_index = [&](size_t input) {
      return std::ranges::any_of(index.columns, [&](const std::string& column) {
        const auto* route = route_to(routes, column);
        return route != nullptr && route->input == input &&
               keeps_distinct(route->from.type, route->to.type);
      });
    };
    return !index.partial && std::ranges::any_of(dataset.keys, [&](const Key& key) {
      return std::ranges::all_of(key, reaches_index);
    });
  });
}

bool rows_are_keyed(const Table& table, const Routes& routes) {
  const auto always_given = [&](const std::string& column) {
    const auto* route = route_to(routes, column);
    if (route == nullptr) return false;
    const bool never_null = !route->from.nullable && route->from.type.kind == route->to.type.kind;
    return route->to.generates ? never_null && !route->from.constant
                               : never_null || !route->to.nullable;
  };
  return std::ranges::any_of(table.unique_indexes, [&](const UniqueIndex& index) {
    return !index.partial && std::ranges::all_of(index.columns, always_given);
  });
}

void require_filled(const Table& table, const Routes& routes) {
  for (const auto& [column, computed, hidden, has_default] : table.columns) {
    const bool fills_itself = column.nullable || column.generates || computed || has_default;
    if (!fills_itself && route_to(routes, column.name) == nullptr) {
      throw Error(Fault::Invalid, fmt::format("column {} of {} is NOT NULL and has no default, so "
                                              "the writer's `column` must name it",
                                              column.name, table.name.name));
    }
  }
}

}  // namespace sluice::sql
