#include "connectors/journal.hpp"

#include <utility>

#include "records/error.hpp"

namespace sluice {

Journal::Journal(JournalEntries entries, Store store, OpenStep open_step)
    : entries_(std::move(entries)), store_(std::move(store)) {
  for (const auto& [key, value] : entries_) {
    if (value == "started") choices_[key] = open_step;
  }
}

void Journal::until_finished(const std::string& key, const std::function<void()>& step) {
  if (has_finished(key)) return;
  step();
  keep(key, "finished");
}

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
  const bool open = find(key) == "started";
  const OpenStep choice = open ? std::exchange(choices_[key], OpenStep::Ask) : OpenStep::Repeat;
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
