#include "actors/life_cycle.hpp"

#include <array>

#include "actors/verify/verify.hpp"

namespace sluice {
namespace {

void plan_conversions(SharedRun& run) {
  run.plan.conversions.clear();
  for (const Load& load : run.plan.loads) {
    within(run.job.columns_place,
           [&] { run.plan.conversions.emplace_back(load.routes, run.job.settings.formats); });
  }
}

void split(SharedRun& run) {
  std::vector<Location> written;
  for (const Load& load : run.plan.loads) {
    written.push_back(load.location);
    run.gates.try_emplace(load.location.name);
  }
  const Speed& speed = run.job.settings.speed;
  run.plan.tasks = within("splitting the source",
                          [&] { return run.job.source->split(speed.channels, written); });
  staff(run.plan, speed, run.job.sink->limits(), run.options.memory_bytes);
}

}  // namespace

std::string_view to_string(Step step) {
  constexpr std::array names{"pre-handler", "init", "check",  "prepare",      "split",
                             "schedule",    "post", "verify", "post-handler", "destroy"};
  return names.at(static_cast<size_t>(step));
}

Step next_step(Step step, const SharedRun& run) {
  const bool only_verifies = run.options.purpose == Purpose::Verify;
  if (run.options.dry_run || only_verifies) {
    if (step == Step::Check) return Step::Split;
    if (step == Step::Split) return only_verifies ? Step::Verify : Step::Destroy;
    if (step == Step::Verify) return Step::Destroy;
  }
  if (step == Step::Post && !verifies(run)) return Step::PostHandler;
  return static_cast<Step>(static_cast<int>(step) + 1);
}

void perform(Step step, SharedRun& run, const Context& context) {
  Plan& plan = run.plan;
  switch (step) {
    case Step::Init: plan.datasets = run.job.source->inspect(context); break;
    case Step::Check:
      if (verifies(run)) require_verifiable(run);
      plan.loads = run.job.sink->inspect(context, plan.datasets);
      plan_conversions(run);
      break;
    case Step::Prepare:
      run.job.sink->prepare(plan.datasets, plan.loads);
      plan_conversions(run);
      break;
    case Step::Split: split(run); break;
    case Step::Post: run.job.sink->finish(); break;
    case Step::Verify: verify(run, context); break;
    case Step::Destroy:
      run.job.sink.reset();
      run.job.source.reset();
      break;
    // The handler steps are the observer's: no plugin does anything in them.
    case Step::PreHandler:
    case Step::PostHandler:
    case Step::Schedule: break;
  }
}

}  // namespace sluice
