#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>

namespace sluice {

/// Calls `work` on `size` threads, each with its own number, and waits for them. A failure requests
/// `halt`, which the others must heed, and is thrown in preference to the cancellations it causes.
void work_as_team(size_t size, const std::stop_source& halt,
                  const std::function<void(size_t)>& work);

}  // namespace sluice
