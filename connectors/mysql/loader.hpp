#pragma once

#include <memory>
#include <stop_token>

#include "connectors/mysql/endpoint.hpp"

namespace sluice::mysql {

/// It takes the plans of `plan_write`. `proxied` is as it was there.
std::unique_ptr<sql::Loader> make_loader(const Endpoint& endpoint, const std::stop_token& stop,
                                         bool proxied, const std::string& name);

/// What a DRDS wants said before a transaction that spans its shards.
inline constexpr const char* drds_transaction_policy = "set transaction policy 4";

}  // namespace sluice::mysql
