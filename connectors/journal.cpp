#include "connectors/journal.hpp"

#include <utility>

#include "records/error.hpp"

namespace sluice {

std::string Journal::find(std::string_view key) const {
  const auto entry = entries_.find(key);
  return entry == entries_.end() ? "" : entry->second;
}

void Journal::keep(const std::string& key, const std::string& value) {
  if (find(key) == value) return;
  if (store_) within("keeping the run's journal", [&] { store_(key, value); });
  entries_[key] = value;
}

bool Journal::has_finished(std::string_view key) const { return find(key) == "finished"; }

void Journal::once(const std::string& key, bool repeatable, const std::function<void()>& step) {
  if (has_finished(key)) return;
  // A person's word is for the step that they were asked about, and no later one.
  const bool open = find(key) == "started";
  const OpenStep choice = open ? std::exchange(open_step_, OpenStep::Ask) : OpenStep::Repeat;
  if (choice == OpenStep::Ask && !repeatable) {
    throw Error(Fault::Failed,
                "this statement was started, and may or may not have taken effect. Look at the "
                "target, then resume the run with --repeat-step or --skip-step");
  }
  if (choice != OpenStep::Skip) {
    keep(key, "started");
    step();
  }
  keep(key, "finished");
}

}  // namespace sluice
