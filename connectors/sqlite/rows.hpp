#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/sqlite/connection.hpp"

namespace sluice::sqlite {

struct WritePlan : sql::WritePlan {
  std::string statement;
  struct Slot {
    std::string column;
    bool coerces = false;  ///< SQLite turns text that looks like a number into one here.
  };
  std::vector<Slot> slots;
};

std::unique_ptr<sql::Cursor> make_cursor(const Endpoint& endpoint, std::stop_token stop,
                                         bool shared);
std::unique_ptr<sql::Loader> make_loader(const Endpoint& endpoint, std::stop_token stop);

}  // namespace sluice::sqlite
