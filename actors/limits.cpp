#include "actors/limits.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/stop.hpp"
#include "records/text.hpp"

namespace sluice {

void Throttle::admit(size_t rows, size_t bytes, Clock::time_point since,
                     const std::stop_token& stop) {
  const auto cost = [](size_t amount, std::optional<int64_t> rate) {
    return std::chrono::duration<double>(
        rate ? static_cast<double>(amount) / static_cast<double>(*rate) : 0);
  };
  if (!speed_.records && !speed_.bytes) return;
  std::unique_lock lock(mutex_);
  const auto due = spent_until_ =
      std::max(spent_until_, since) + std::chrono::ceil<Clock::duration>(std::max(
                                          cost(rows, speed_.records), cost(bytes, speed_.bytes)));
  lock.unlock();
  sleep_unless_stopped(stop,
                       std::chrono::ceil<std::chrono::milliseconds>(due - Clock::now()).count());
}

void ErrorBudget::charge(const DirtyRow& row) {
  const int64_t allowed = limit_.records.value_or(0);
  if (limit_.fraction > 0 || ++dirty_ <= allowed) return;
  throw Error(Fault::Failed,
              fmt::format("{}. The job allows {}; to go on past more and keep them, raise "
                          "job.setting.errorLimit.record",
                          describe_fault(row),
                          allowed == 0 ? "no dirty rows" : plural(allowed, "dirty row")),
              describe_values(row));
}

void ErrorBudget::judge(const Counts& counts) const {
  if (!limit_.fraction || counts.dirty == 0) return;
  if (static_cast<double>(counts.dirty) / static_cast<double>(counts.read()) <= *limit_.fraction)
    return;
  throw Error(
      Fault::Failed,
      fmt::format(
          "{} of {} rows are dirty, more than job.setting.errorLimit.percentage allows ({})",
          counts.dirty, counts.read(), *limit_.fraction));
}

TableGate::Pass TableGate::enter() {
  constexpr int tolerated = 2;
  if (contentions_ > tolerated) return {.alone = std::unique_lock(mutex_)};
  return {.beside_others = std::shared_lock(mutex_)};
}

}  // namespace sluice
