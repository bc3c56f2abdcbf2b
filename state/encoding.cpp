#include "state/encoding.hpp"

#include <nlohmann/json.hpp>

#include "records/error.hpp"

namespace sluice {
namespace {

using nlohmann::json;

std::string pack(const json& value) {
  std::string packed;
  json::to_cbor(value, packed);
  return packed;
}

}  // namespace

std::string seal_job(const Cipher& cipher, const std::string& run, const JobText& job) {
  return cipher.seal(pack(json::array({job.text, job.variables})), run);
}

JobText open_job(const Cipher& cipher, const std::string& run, std::string_view sealed) {
  const auto packed = cipher.open(sealed, run);
  if (!packed) {
    throw Error(Fault::Invalid, "the stored job cannot be decrypted: the state's key has changed");
  }
  const json job = json::from_cbor(*packed);
  return {job.at(0), job.at(1)};
}

std::string pack_values(const std::vector<std::optional<std::string>>& values) {
  json list = json::array();
  for (const auto& value : values) list.push_back(value ? json(*value) : json());
  return pack(list);
}

std::vector<std::optional<std::string>> unpack_values(std::string_view packed) {
  std::vector<std::optional<std::string>> values;
  for (const json& value : json::from_cbor(packed)) {
    values.push_back(value.is_null() ? std::nullopt : std::optional(value.get<std::string>()));
  }
  return values;
}

}  // namespace sluice
