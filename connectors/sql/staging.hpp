#pragma once

#include <string>
#include <vector>

#include "connectors/sql/database.hpp"

// A staged load: rows go to a table like the live one, which takes its place in one step.

namespace sluice::sql {

/// The names under which `run` stages `live`.
Swap plan_swap(const TableName& live, const RunIdentity& run);

/// Makes the empty staging table, unless the journal says that it is made.
void create_stage(Database& database, const Swap& swap, Journal& journal, const std::string& step);

/// Swaps the tables of one database at once. Safe to repeat.
void swap_in(Database& database, const std::vector<Swap>& swaps, Journal& journal,
             const std::string& step);

/// Drops the run's own staging table.
void drop_stage(Database& database, const Swap& swap);

}  // namespace sluice::sql
