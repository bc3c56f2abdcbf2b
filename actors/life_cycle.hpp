#pragma once

#include "actors/shared_run.hpp"

namespace sluice {

/// The step after `step`, which is not `Destroy`.
Step next_step(Step step, const SharedRun& run);

/// Does the blocking work of any step but `Schedule`.
void perform(Step step, SharedRun& run, const Context& context);

}  // namespace sluice
