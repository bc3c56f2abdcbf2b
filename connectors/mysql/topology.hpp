#pragma once

#include <string>
#include <vector>

#include "connectors/mysql/row_session.hpp"

namespace sluice::mysql {

/// One query for each group of a DRDS table, behind a hint that sends it to that group alone.
/// Empty, so that the logical table is read whole, unless the groups are shown to divide its rows.
std::vector<std::string> group_queries(RowSession& session, const std::string& table,
                                       const std::string& query, const Context& context);

}  // namespace sluice::mysql
