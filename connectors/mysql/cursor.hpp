#pragma once

#include <memory>
#include <vector>

#include "connectors/mysql/row_session.hpp"
#include "connectors/mysql/session_zone.hpp"

namespace sluice::mysql {

/// Opens a session that is set to stream results.
std::unique_ptr<RowSession> open_for_reading(const Endpoint& endpoint, const std::stop_token& stop);

/// `zone` is called only if the query has a `TIMESTAMP`.
std::vector<sql::ResultColumn> describe_query(RowSession& session, const Endpoint& endpoint,
                                              const std::string& query,
                                              const std::function<const SessionZone&()>& zone);

/// `zone` is as `describe_query` learnt it, if it did.
std::unique_ptr<sql::Cursor> make_cursor(const Endpoint& endpoint, const std::stop_token& stop,
                                         const SessionZone& zone, sql::Overlap overlap);

}  // namespace sluice::mysql
