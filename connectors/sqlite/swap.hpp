#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/sql/database.hpp"

// Staged loads, as `sql::Database` describes them. SQLite's rename would redirect views to the old
// table, so the staged rows are copied over the live ones, in one transaction.

namespace sluice::sqlite {

bool has_triggers(sql::Database& database, const sql::TableName& table);
std::optional<std::string> swap_obstacle(sql::Database& database, const sql::Table& table);
void create_stage(sql::Database& database, const sql::Swap& swap);
void swap_in(sql::Database& database, const std::vector<sql::Swap>& swaps);

}  // namespace sluice::sqlite
