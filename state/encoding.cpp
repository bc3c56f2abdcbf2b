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

std::string open(const Cipher& cipher, std::string_view sealed, const std::string& context,
                 const std::string& what) {
  if (auto plain = cipher.open(sealed, context)) return std::move(*plain);
  throw Error(Fault::Invalid, what + " cannot be decrypted: the state's key has changed");
}

std::string entry_context(const std::string& run, const std::string& key) {
  return run + '\0' + key;
}

json to_item(const OwnedValue& value) {
  if (value.kind == Kind::Null) return {};
  if (value.kind == Kind::Bytes)
    return json::array({value.kind, json::binary({value.text.begin(), value.text.end()})});
  return json::array({value.kind, is_spelt(value.kind) ? json(value.text) : json(value.integer)});
}

OwnedValue to_value(const json& item) {
  if (item.is_null()) return {};
  const Kind kind = item.at(0);
  const json& content = item.at(1);
  if (content.is_binary())
    return {kind, 0, {content.get_binary().begin(), content.get_binary().end()}};
  return is_spelt(kind) ? OwnedValue{kind, 0, content} : OwnedValue{kind, content};
}

}  // namespace

std::string seal_job(const Cipher& cipher, const std::string& run, const JobText& job) {
  const json roots = job.roots ? json(*job.roots) : json();
  return cipher.seal(
      pack(json::array({job.text, job.variables, job.time_zone, job.directory, roots})), run);
}

JobText open_job(const Cipher& cipher, const std::string& run, std::string_view sealed) {
  const json items = json::from_cbor(open(cipher, sealed, run, "the stored job"));
  JobText job{items.at(0), items.at(1), items.at(2), items.at(3).get<std::string>()};
  if (!items.at(4).is_null()) items.at(4).get_to(job.roots.emplace());
  return job;
}

std::string seal_entry(const Cipher& cipher, const std::string& run, const std::string& key,
                       std::string_view value) {
  return cipher.seal(value, entry_context(run, key));
}

std::string open_entry(const Cipher& cipher, const std::string& run, const std::string& key,
                       std::string_view sealed) {
  return open(cipher, sealed, entry_context(run, key), "the run's journal");
}

std::string pack_values(const std::vector<OwnedValue>& values) {
  json list = json::array();
  for (const OwnedValue& value : values) list.push_back(to_item(value));
  return pack(list);
}

std::vector<OwnedValue> unpack_values(std::string_view packed) {
  std::vector<OwnedValue> values;
  for (const json& item : json::from_cbor(packed)) values.push_back(to_value(item));
  return values;
}

std::string pack_names(const std::vector<std::string>& names) { return pack(names); }

std::vector<std::string> unpack_names(std::string_view packed) { return json::from_cbor(packed); }

}  // namespace sluice
