#pragma once

#include <memory>
#include <vector>

#include "connectors/sql/ledger.hpp"

namespace sluice::sql {

/// Where and how one dataset goes.
struct Destination {
  const Database* database = nullptr;
  std::unique_ptr<WritePlan> plan;
  const Ledger* ledger = nullptr;  ///< None if the run keeps no progress.
};

/// `destinations` is by dataset. `session` names this Writer's connection, and no other.
std::unique_ptr<SinkWriter> make_table_writer(const std::vector<Destination>& destinations,
                                              std::string session);

}  // namespace sluice::sql
