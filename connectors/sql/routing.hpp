#pragma once

#include <string>
#include <vector>

#include "connectors/sql/database.hpp"

// How a dataset's columns meet a table's.

namespace sluice::sql {

using Routes = std::vector<Conversion::Route>;

/// Pairs columns by position. Empty `names` mean `*`. Throws `Error` if the shapes differ.
Routes route_columns(const Dataset& dataset, const Table& table,
                     const std::vector<std::string>& names);

/// Whether the table may number some of the rows itself.
bool generates_ids(const Table& table, const Routes& routes);

/// Whether no two of the dataset's rows can meet in any unique index of the table.
bool keys_stay_distinct(const Dataset& dataset, const Table& table, const Routes& routes);

/// Whether every row has a key in the table, so that writing it again finds it.
bool rows_are_keyed(const Table& table, const Routes& routes);

/// Throws `Error` if no route fills a NOT NULL column that has no default.
void require_filled(const Table& table, const Routes& routes);

}  // namespace sluice::sql
