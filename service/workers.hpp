#pragma once

#include <stop_token>
#include <thread>
#include <vector>

#include "service/context.hpp"

namespace sluice {

/// Runs queued jobs, one a thread. `stop` cancels those that are running and leaves the others
/// queued; it must be requested before destruction.
class Workers {
 public:
  Workers(ServiceContext& context, Engine& engine, const std::stop_token& stop);

 private:
  void work(const std::stop_token& stop);
  Report execute(const RunLabel& label, const std::stop_token& stop);

  ServiceContext& context_;
  Engine& engine_;
  std::vector<std::jthread> threads_;
};

}  // namespace sluice
