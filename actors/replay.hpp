#pragma once

#include "actors/loaded_job.hpp"

namespace sluice {

/// If `options` name rows to replay, makes `job` write those in place of its source's.
void adapt_to_replay(LoadedJob::Parts& job, const RunOptions& options);

}  // namespace sluice
