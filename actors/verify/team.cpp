#include "actors/verify/team.hpp"

#include <algorithm>
#include <thread>
#include <vector>

#include "actors/shared_run.hpp"

namespace sluice {

void work_as_team(size_t size, const std::stop_source& halt,
                  const std::function<void(size_t)>& work) {
  std::vector<std::optional<Error>> failures(size);
  std::vector<std::jthread> threads;
  threads.reserve(size);
  for (size_t member = 0; member < size; ++member) {
    threads.emplace_back([&, member] {
      failures[member] = attempt([&] { work(member); });
      if (failures[member]) std::stop_source(halt).request_stop();
    });
  }
  threads.clear();
  std::erase(failures, std::nullopt);
  if (failures.empty()) return;
  const auto cause = std::ranges::find_if(
      failures, [](const auto& failure) { return failure->fault() != Fault::Cancelled; });
  throw Error(cause != failures.end() ? **cause : *failures.front());
}

}  // namespace sluice
