#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "actors/engine.hpp"
#include "config/settings.hpp"
#include "state/store.hpp"

// Joins the engine and the state store, for the service and the command line alike.
namespace sluice {

Site make_site(const Settings& settings, Reach reach);

/// Loads a stored job as it was first loaded. The caller sees to the working directory.
LoadedJob load_again(const JobText& job, const RunLabel& label);

/// Throws `Error` if a newer run has ended this one's right to resume.
void refuse_if_superseded(const RunRecord& record);

struct Supervised {
  Report report;              ///< Of the whole run, with its earlier attempts.
  bool store_failed = false;  ///< The store could not take something that the run had to keep.
};

/// Runs or resumes a job that `store` records as running, and blocks until it has ended.
///
/// Its progress, steps, journal and dirty rows go to the store, and `on_events` is called when that
/// has added to the outbox. `stop` cancels the run, as does a request in the store. The caller
/// records the report. The observer in `options` gets all but the `keep_` calls.
Supervised supervise(Engine& engine, const std::shared_ptr<Store>& store, const RunRecord& record,
                     LoadedJob job, RunOptions options, const std::stop_token& stop,
                     const std::function<void()>& on_events = {});

}  // namespace sluice
