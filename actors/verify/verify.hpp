#pragma once

#include "actors/shared_run.hpp"

namespace sluice {

/// Whether the run has a `Verify` step.
bool verifies(const SharedRun& run);

/// Throws `Error` if the job cannot be verified. The source must have been inspected.
void require_verifiable(const SharedRun& run);

/// Compares the plan's source with its target, and leaves the result in `run.verification`. Throws
/// `Error`, with counts and no data, if they differ in a way that `run.copied` does not explain.
void verify(SharedRun& run, const Context& context);

}  // namespace sluice
