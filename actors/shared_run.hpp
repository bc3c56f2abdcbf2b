#pragma once

#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "actors/limits.hpp"
#include "actors/loaded_job.hpp"
#include "actors/plan.hpp"

namespace sluice {

/// All that one run's actors share, and no other run sees. It lives until the last of them ends.
struct SharedRun {
  SharedRun(std::unique_ptr<LoadedJob::Parts> parts, RunOptions run_options)
      : job(std::move(*parts)),
        options(std::move(run_options)),
        throttle(job.settings.speed),
        budget(job.settings.error_limit) {}

  LoadedJob::Parts job;
  RunOptions options;
  std::stop_source stop;
  Plan plan;  ///< Written by the Steward before any Reader or Writer starts.
  Throttle throttle;
  ErrorBudget budget;
  std::map<std::string, TableGate> gates;    ///< By the name of the target's location.
  Counts copied;                             ///< The run's counts, set by the Job before `Verify`.
  std::optional<Verification> verification;  ///< Set by the Steward in `Verify`.
};

/// Runs `work`, and gives back what it throws: CAF would print that, secrets and all.
template <class Work>
std::optional<Error> attempt(Work work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return Error(Fault::Failed, "out of memory");
  } catch (const std::exception& error) {
    return Error(Fault::Failed, "unexpected failure", error.what());
  }
}

}  // namespace sluice
