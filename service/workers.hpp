#pragma once

#include <stop_token>
#include <thread>
#include <vector>

#include "service/context.hpp"
#include "service/supervision.hpp"

namespace sluice {

/// Runs queued jobs, one a thread. `stop` hands those that are running back to the queue; it
/// must be requested before destruction.
class Workers {
 public:
  Workers(ServiceContext& context, Engine& engine, const std::stop_token& stop);

 private:
  void work(const std::stop_token& stop);
  Supervised execute(const RunRecord& record, Metrics::Meter& meter, const std::stop_token& stop);
  /// Records the run's end and returns true, or hands it back to the queue.
  bool conclude(const RunLabel& label, const Supervised& outcome, const std::stop_token& stop);

  ServiceContext& context_;
  Engine& engine_;
  std::vector<std::jthread> threads_;
};

}  // namespace sluice
