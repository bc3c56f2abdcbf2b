#include "config/section.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "config/json_text.hpp"
#include "records/error.hpp"
#include "records/text.hpp"

namespace sluice {
namespace {

using nlohmann::json;

size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : left) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t replaced = diagonal + (c == right[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

std::string scalar_text(const json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string found(const std::string& text) { return "found \"" + excerpt(text, 40) + '"'; }

}  // namespace

struct Section::Document {
  struct Visit {
    const json* object;
    std::set<std::string, std::less<>> asked;
  };

  Document(std::string_view text, std::string name)
      : root(parse_json(text, name)), origin(std::move(name)) {}

  json root;
  json absent = json::object();
  std::string origin;
  std::map<std::string, Visit> visits;  ///< By path.
  std::vector<std::string> warnings;
  Secrets secrets;
};

Section::Section(std::shared_ptr<Document> document, const json* object, std::string path)
    : document_(std::move(document)), object_(object), path_(std::move(path)) {
  document_->visits.try_emplace(path_, Document::Visit{object_});
}

Section Section::parse(std::string_view text, std::string origin) {
  auto document = std::make_shared<Document>(text, std::move(origin));
  Section root(document, &document->root, "");
  if (!document->root.is_object()) root.fail("", "must be a JSON object");
  return root;
}

const json* Section::find(std::string_view key) const {
  document_->visits.at(path_).asked.emplace(key);
  const auto value = object_->find(key);
  return value == object_->end() || value->is_null() ? nullptr : &*value;
}

bool Section::has(std::string_view key) const { return find(key) != nullptr; }

bool Section::has_object(std::string_view key) const { return has(key) && find(key)->is_object(); }

std::optional<std::string> Section::text(std::string_view key) const {
  const json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (value->is_structured()) fail(key, "must be one value, not a list or an object");
  return scalar_text(*value);
}

std::string Section::required_text(std::string_view key, std::string_view wanted) const {
  auto value = text(key);
  if (!value || trim(*value).empty()) fail(key, fmt::format("is missing; it must be {}", wanted));
  return *value;
}

std::optional<std::string> Section::secret(std::string_view key) const {
  auto value = text(key);
  if (value) secrets().add(*value);
  return value;
}

std::vector<std::string> Section::texts(std::string_view key) const {
  const json* value = find(key);
  if (value == nullptr) return {};
  if (value->is_primitive()) return {scalar_text(*value)};
  std::vector<std::string> texts;
  for (const json& element : *value) {
    if (value->is_object() || element.is_structured() || element.is_null()) {
      fail(key, "must be a list of strings");
    }
    texts.push_back(scalar_text(element));
  }
  return texts;
}

std::optional<int64_t> Section::integer(std::string_view key, int64_t min, int64_t max) const {
  const std::string digits = text(key).value_or("");
  if (trim(digits).empty()) return std::nullopt;
  const auto value = parse_number<int64_t>(trim(digits));
  if (value && *value >= min && *value <= max) return value;
  std::string range;
  if (min != std::numeric_limits<int64_t>::min()) range += fmt::format(" from {}", min);
  if (max != std::numeric_limits<int64_t>::max()) range += fmt::format(" up to {}", max);
  fail(key, "must be a whole number" + range, found(digits));
}

std::optional<double> Section::number(std::string_view key, double min, double max) const {
  const std::string digits = text(key).value_or("");
  if (trim(digits).empty()) return std::nullopt;
  const auto value = parse_number<double>(trim(digits));
  if (value && *value >= min && *value <= max) return value;
  fail(key, fmt::format("must be a number from {} to {}", min, max), found(digits));
}

std::optional<bool> Section::flag(std::string_view key) const {
  const auto word = text(key);
  if (!word) return std::nullopt;
  if (equal_ignoring_case(*word, "true")) return true;
  if (equal_ignoring_case(*word, "false")) return false;
  fail(key, "must be true or false", found(*word));
}

Section Section::child(std::string_view key) const {
  const json* value = find(key);
  if (value != nullptr && !value->is_object()) fail(key, "must be an object");
  return {document_, value != nullptr ? value : &document_->absent, path_of(key)};
}

std::vector<Section> Section::children(std::string_view key) const {
  const json* value = find(key);
  if (value == nullptr) return {};
  if (!value->is_array() ||
      !std::ranges::all_of(*value, [](const json& e) { return e.is_object(); })) {
    fail(key, "must be a list of objects");
  }
  std::vector<Section> sections;
  for (const json& element : *value) {
    sections.push_back({document_, &element, fmt::format("{}[{}]", path_of(key), sections.size())});
  }
  return sections;
}

std::vector<std::string> Section::keys() const {
  std::vector<std::string> keys;
  for (const auto& member : object_->items()) keys.push_back(member.key());
  return keys;
}

std::string Section::spell_without_secrets() const {
  json copy = *object_;
  for (std::vector<json*> open{&copy}; !open.empty();) {
    json& value = *open.back();
    open.pop_back();
    if (value.is_object()) value.erase("password");
    if (value.is_string()) value = secrets().hide(value.get<std::string>());
    if (!value.is_structured()) continue;
    for (json& member : value) open.push_back(&member);
  }
  return copy.dump(-1, ' ', false, json::error_handler_t::replace);
}

void Section::ignore(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) find(name);
}

std::string Section::path_of(std::string_view key) const {
  return fmt::format("{}{}{}", path_, path_.empty() || key.empty() ? "" : ".", excerpt(key, 60));
}

std::string Section::place(std::string_view key) const {
  const std::string path = path_of(key);
  return path.empty() ? document_->origin : document_->origin + ": " + path;
}

void Section::fail(std::string_view key, std::string_view problem, std::string detail) const {
  std::string message = fmt::format("{}: {}", place(key), problem);
  // A missing key is often there, misspelt.
  if (!key.empty() && !object_->contains(key)) {
    auto others = keys();
    std::erase_if(
        others, [&](const auto& name) { return document_->visits.at(path_).asked.contains(name); });
    if (const auto typo = nearest(key, others))
      message += fmt::format(" (is `{}` meant for it?)", excerpt(*typo, 64));
  }
  throw Error(Fault::Invalid, secrets().hide(message), secrets().hide(std::move(detail)));
}

void Section::warn(std::string_view key, std::string_view problem) const {
  document_->warnings.push_back(fmt::format("{}: {}", place(key), problem));
}

std::vector<std::string> Section::warnings() const {
  std::vector<std::string> warnings = document_->warnings;
  for (const auto& [path, visit] : document_->visits) {
    const Section section(document_, visit.object, path);
    const std::vector<std::string> known(visit.asked.begin(), visit.asked.end());
    for (const std::string& key : section.keys()) {
      if (visit.asked.contains(key)) continue;
      const auto likely = nearest(key, known);
      warnings.push_back(section.place(key) + ": unknown key, ignored" +
                         (likely ? "; did you mean `" + *likely + "`?" : ""));
    }
  }
  for (std::string& warning : warnings) warning = secrets().hide(warning);
  return warnings;
}

Secrets& Section::secrets() const { return document_->secrets; }

std::optional<std::string> nearest(std::string_view name, const std::vector<std::string>& known) {
  constexpr size_t longest_name = 64;
  if (name.size() > longest_name) return std::nullopt;
  std::optional<std::string> best;
  size_t least = std::max<size_t>(2, name.size() / 3) + 1;
  for (const std::string& candidate : known) {
    if (candidate.size() > longest_name) continue;
    const size_t distance = edit_distance(lower(name), lower(candidate));
    if (distance < least) {
      least = distance;
      best = candidate;
    }
  }
  return best;
}

}  // namespace sluice
