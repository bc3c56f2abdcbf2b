#include "actors/engine.hpp"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/send.hpp>
#include <future>

#include "actors/protocols.hpp"

namespace sluice {
namespace {

caf::actor_system_config& configure(caf::actor_system_config& config) {
  // Only Jobs and TaskGroups use the pool, for moments. Work stealing would spin while they idle.
  return config.set("scheduler.policy", caf::atom("sharing")).set("scheduler.max-threads", 2);
}

}  // namespace

struct Engine::System {
  caf::actor_system_config config;
  caf::actor_system actors{configure(config)};
};

struct Run::State {
  JobActor job;
  std::shared_future<Report> report;
};

void Run::cancel() const { caf::anon_send(state_->job, Cancel{}); }

Report Run::wait() const { return std::shared_future(state_->report).get(); }

Engine::Engine() : system_(std::make_unique<System>()) {}

Engine::~Engine() = default;

Run Engine::start(LoadedJob job, RunOptions options) {
  options.dry_run = options.dry_run || job.dry_run();
  const auto report = std::make_shared<std::promise<Report>>();
  Run run;
  run.state_ = std::make_shared<Run::State>(Run::State{JobActor(), report->get_future()});
  run.state_->job = spawn_job(
      system_->actors,
      std::make_shared<SharedRun>(std::move(*job.parts_), std::move(options), std::nullopt),
      [report](const Report& finished) { report->set_value(finished); });
  return run;
}

}  // namespace sluice
