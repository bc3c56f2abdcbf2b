#pragma once

#include <memory>
#include <string>

#include "state/store.hpp"

// What the commands that work on stored runs share.
namespace sluice {

/// The store, in which no run of a dead process still shows as running.
std::shared_ptr<Store> open_settled_store();

/// Throws `Error` if there is no such run.
RunRecord require_run(Store& store, const std::string& run);

/// The run's report, or as much as is known of it, as a line of JSON.
std::string run_json(const RunRecord& record);

/// The same, as lines for a person.
std::string describe(const RunRecord& record);

/// How long the run has taken so far.
double seconds_of(const RunRecord& record);

}  // namespace sluice
