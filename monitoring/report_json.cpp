#include "monitoring/report_json.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "monitoring/verification_json.hpp"
#include "records/error.hpp"

namespace sluice {
namespace {

constexpr size_t max_public_error_bytes = 4000;

Json report_json(const Report& report, const std::string& error) {
  Json json{{"run", report.run}, {"status", to_string(report.status)}};
  json.update(counts_json(report.counts));
  json["seconds"] = std::round(report.seconds * 1000) / 1000;
  if (report.resumes > 0) json["resumes"] = report.resumes;
  if (!error.empty()) json["error"] = error;
  if (report.refused) json["refused"] = true;
  if (report.verification) json["verify"] = verification_json(*report.verification);
  return json;
}

Outcome to_outcome(const std::string& name) {
  for (const Outcome outcome : {Outcome::Succeeded, Outcome::Cancelled}) {
    if (name == to_string(outcome)) return outcome;
  }
  return Outcome::Failed;
}

}  // namespace

std::string to_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json counts_json(const Counts& counts) {
  return {{"read", counts.read()},       {"written", counts.written}, {"skipped", counts.skipped},
          {"filtered", counts.filtered}, {"dirty", counts.dirty},     {"adjusted", counts.adjusted},
          {"bytes", counts.bytes}};
}

Json public_report(const Report& report) {
  return report_json(report, report.error.substr(0, max_public_error_bytes));
}

std::string owner_report(const Report& report) {
  Json json = report_json(report, full_error(report));
  if (report.verification) json["verify"]["rows"] = named_rows_json(*report.verification);
  return to_text(json);
}

Report parse_report(std::string_view text) {
  try {
    const Json json = Json::parse(text);
    return {.run = json.at("run"),
            .status = to_outcome(json.at("status")),
            .counts = {json.at("written"), json.at("skipped"), json.at("filtered"),
                       json.at("dirty"), json.at("adjusted"), json.at("bytes")},
            .seconds = json.at("seconds"),
            .error = json.value("error", ""),
            .refused = json.value("refused", false),
            .resumes = json.value("resumes", int64_t{0}),
            .verification = parse_verification(json.value("verify", Json()))};
  } catch (const Json::exception& error) {
    throw Error(Fault::Failed, "a report cannot be read", error.what());
  }
}

}  // namespace sluice
