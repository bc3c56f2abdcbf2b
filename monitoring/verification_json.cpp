#include "monitoring/verification_json.hpp"

#include <nlohmann/json.hpp>

namespace sluice {
namespace {

Mismatch to_mismatch(const std::string& name) {
  for (const Mismatch mismatch : {Mismatch::Missing, Mismatch::Extra}) {
    if (name == to_string(mismatch)) return mismatch;
  }
  return Mismatch::Changed;
}

}  // namespace

Json verification_json(const Verification& verification) {
  return {{"passed", verification.passed},        {"source", verification.source_rows},
          {"target", verification.target_rows},   {"missing", verification.missing},
          {"extra", verification.extra},          {"changed", verification.changed},
          {"superseded", verification.superseded}};
}

Json named_rows_json(const Verification& verification) {
  Json rows = Json::array();
  for (const auto& [mismatch, target, row, copies, columns, detail] : verification.named) {
    rows.push_back({{"kind", to_string(mismatch)},
                    {"table", target},
                    {"row", row},
                    {"copies", copies},
                    {"columns", columns},
                    {"detail", detail}});
  }
  return rows;
}

std::optional<Verification> parse_verification(const Json& json) {
  if (json.is_null()) return std::nullopt;
  Verification verification{json.at("source"), json.at("target"),  json.at("missing"),
                            json.at("extra"),  json.at("changed"), json.at("superseded"),
                            json.at("passed")};
  for (const Json& row : json.value("rows", Json::array())) {
    verification.named.push_back({to_mismatch(row.at("kind")), row.at("table"), row.at("row"),
                                  row.at("copies"), row.at("columns"), row.at("detail")});
  }
  return verification;
}

}  // namespace sluice
