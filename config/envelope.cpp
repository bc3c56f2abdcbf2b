#include "config/envelope.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/json_text.hpp"
#include "config/section.hpp"
#include "records/error.hpp"
#include "records/text.hpp"

namespace sluice {
namespace {

std::optional<std::string> read_label(const Section& root, std::string_view key) {
  auto label = root.text(key);
  if (label && (label->empty() || excerpt(*label, max_label_bytes) != *label)) {
    root.fail(key, fmt::format("must be 1 to {} bytes of text with no control characters",
                               max_label_bytes));
  }
  return label;
}

/// Where the root object closes, and whether it has members.
std::pair<size_t, bool> find_closing_brace(std::string_view text) {
  size_t last = 0;
  size_t before_last = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (const size_t comment = in_string ? 0 : comment_length(text.substr(at)); comment > 0) {
      at += comment - 1;
    } else if (in_string && text[at] == '\\') {
      ++at;
    } else if (!trim(text.substr(at, 1)).empty()) {
      in_string = in_string != (text[at] == '"');
      before_last = std::exchange(last, at);
    }
  }
  return {last, text[before_last] != '{'};
}

}  // namespace

Envelope read_envelope(std::string_view text, const std::string& origin, const Variables& given) {
  const auto parse = [&](const Variables& variables) {
    return Section::parse(substitute(text, variables, origin, Undefined::Skip), origin);
  };
  Variables variables = given;
  const Section params = parse(given).child("params");
  for (const std::string& name : params.keys()) {
    if (const auto value = params.text(name)) variables.emplace(name, *value);
  }
  const Section root = parse(variables);
  return {read_label(root, "id"), read_label(root, "name"), std::move(variables)};
}

std::string with_envelope(std::string_view text, const Envelope& envelope) {
  const auto or_null = [](const std::optional<std::string>& label) {
    return label ? nlohmann::json(*label) : nlohmann::json();
  };
  std::string members;
  try {
    members = nlohmann::json{{"id", or_null(envelope.id)},
                             {"name", or_null(envelope.name)},
                             {"params", envelope.params}}
                  .dump();
  } catch (const nlohmann::json::type_error&) {
    throw Error(Fault::Invalid, "an id, name or variable is not UTF-8");
  }
  // Of two members with one key the last counts. The escape keeps a value from being substituted.
  members = replace_all(members.substr(1, members.size() - 2), "$", "\\u0024");
  const auto [brace, has_members] = find_closing_brace(text);
  return std::string(text).insert(brace, (has_members ? "," : "") + members);
}

}  // namespace sluice
