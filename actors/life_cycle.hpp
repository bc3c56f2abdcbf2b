#pragma once

#include "actors/shared_run.hpp"

namespace sluice {

Step first_step(const SharedRun& run);
/// The step after `step`, which is not `Destroy`.
Step next_step(Step step, const SharedRun& run);

/// Does the blocking work of a step. That of `Schedule` comes after its TaskGroups have ended.
void perform(Step step, SharedRun& run, const Context& context);

}  // namespace sluice
