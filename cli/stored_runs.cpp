#include "cli/stored_runs.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "monitoring/progress_display.hpp"
#include "monitoring/report_json.hpp"
#include "records/error.hpp"
#include "service/endings.hpp"
#include "state/location.hpp"

namespace sluice {

std::shared_ptr<Store> open_settled_store() {
  auto store = open_store();
  fail_abandoned_runs(*store);
  return store;
}

RunRecord require_run(Store& store, const std::string& run) {
  if (auto record = store.find(run)) return std::move(*record);
  throw Error(Fault::Invalid, fmt::format("{} holds no run {}; `sluice runs` lists those it has",
                                          state_folder().string(), run));
}

std::string run_json(const RunRecord& record) {
  const RunLabel& label = record.label;
  Json json{{"run", label.run}, {"status", to_string(record.state)}};
  json.update(record.report ? Json::parse(*record.report) : counts_json(record.counts));
  json["seconds"] = seconds_of(record);
  if (record.expected_rows && !record.ended) json["expected"] = *record.expected_rows;
  if (label.id) json["id"] = *label.id;
  if (label.name) json["name"] = *label.name;
  json["origin"] = label.origin;
  json["submitted"] = to_string(record.submitted);
  if (record.started) json["started"] = to_string(*record.started);
  if (record.ended) json["ended"] = to_string(*record.ended);
  return to_text(json) + "\n";
}

std::string describe(const RunRecord& record) {
  if (record.report) return describe(parse_report(*record.report));
  if (!record.started) return fmt::format("Run {} is queued\n", record.label.run);
  return fmt::format(
      "Run {} is {}: {}\n{}", record.label.run,
      record.cancel_requested ? "being cancelled" : "running",
      progress_line({record.counts, record.expected_rows}, seconds_of(record), false),
      describe(record.counts));
}

double seconds_of(const RunRecord& record) {
  if (record.report) return parse_report(*record.report).seconds;
  if (!record.started) return 0;
  return std::chrono::duration<double>(current_instant() - *record.started).count();
}

}  // namespace sluice
