#pragma once

#include <filesystem>

#include "state/database.hpp"

namespace sluice {

/// Creates the tables, or brings older ones up to date. Throws `Error`, naming `folder` and
/// changing nothing, if a newer Sluice wrote them. One process at a time may call it.
void upgrade_schema(Database& database, const std::filesystem::path& folder);

}  // namespace sluice
