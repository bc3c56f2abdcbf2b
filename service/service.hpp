#pragma once

#include <memory>
#include <stop_token>

#include "actors/engine.hpp"
#include "config/settings.hpp"
#include "state/store.hpp"

namespace sluice {

/// Runs jobs from Kafka until `stop` is requested. Throws `Error` only if it cannot start.
void serve(const Settings& settings, std::shared_ptr<Store> store, Engine& engine,
           const std::stop_token& stop);

}  // namespace sluice
