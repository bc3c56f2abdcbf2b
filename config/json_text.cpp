#include "config/json_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/section.hpp"
#include "records/error.hpp"

namespace sluice {
namespace {

using nlohmann::json;

/// nlohmann's own tree builder; `sax_parse` calls the members below in place of the base's.
class TreeBuilder : public nlohmann::detail::json_sax_dom_parser<json> {
 public:
  TreeBuilder(json& root, std::string_view text, const std::string& origin)
      : json_sax_dom_parser(root), text_(text), origin_(origin) {}

  bool number_float(double /*rounded*/, std::string digits) { return string(digits); }
  bool start_object(size_t size) { return descend() && json_sax_dom_parser::start_object(size); }
  bool start_array(size_t size) { return descend() && json_sax_dom_parser::start_array(size); }
  bool end_object() { return ascend() && json_sax_dom_parser::end_object(); }
  bool end_array() { return ascend() && json_sax_dom_parser::end_array(); }

  bool parse_error(size_t position, const std::string& token, const json::exception& error) {
    std::string cause = error.id == 406 ? "a number is too large" : error.what();
    if (const size_t dash = cause.find(" - "); dash != std::string::npos) cause.erase(0, dash + 3);
    const std::string quote = "; last read: '" + token + "'";
    if (const size_t at = cause.find(quote); at != std::string::npos) cause.erase(at, quote.size());
    const std::string_view before = text_.substr(0, std::max<size_t>(position, 1) - 1);
    throw Error(Fault::Invalid, fmt::format("{}: line {}, column {}: not valid JSON: {}", origin_,
                                            std::ranges::count(before, '\n') + 1,
                                            before.size() - before.rfind('\n'), cause));
  }

 private:
  bool descend() {
    if (++depth_ <= max_document_depth) return true;
    throw Error(Fault::Invalid, fmt::format("{}: is nested deeper than the limit of {} levels",
                                            origin_, max_document_depth));
  }
  bool ascend() { return depth_-- > 0; }

  std::string_view text_;
  const std::string& origin_;
  size_t depth_ = 0;
};

}  // namespace

void check_document_size(std::string_view text, std::string_view origin) {
  if (text.size() <= max_document_bytes) return;
  throw Error(Fault::Invalid, fmt::format("{}: is larger than the limit of {} MiB", origin,
                                          max_document_bytes >> 20));
}

json parse_json(std::string_view text, const std::string& origin) {
  check_document_size(text, origin);
  if (text.find('\0') != std::string_view::npos) {
    throw Error(Fault::Invalid, origin + ": holds NUL bytes; save it as UTF-8, not UTF-16");
  }
  json root;
  TreeBuilder builder(root, text, origin);
  json::sax_parse(text, &builder, json::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/true);
  return root;
}

size_t comment_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find_first_of("\r\n"), text.size());
  if (!text.starts_with("/*")) return 0;
  const size_t end = text.find("*/", 2);
  return end == std::string_view::npos ? text.size() : end + 2;
}

}  // namespace sluice
