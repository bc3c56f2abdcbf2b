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

/// Runs a job that `store` records as running, and blocks until it has ended.
///
/// Its progress, steps and dirty rows go to the store, and `on_events` is called when that has
/// added to the outbox. `stop` cancels the run, as does a request in the store. The caller records
/// the report. The observer in `options` is told of all but dirty rows.
Report supervise(Engine& engine, const std::shared_ptr<Store>& store, const RunLabel& label,
                 LoadedJob job, RunOptions options, const std::stop_token& stop,
                 const std::function<void()>& on_events = {});

}  // namespace sluice
