#include "config/variables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/json_text.hpp"
#include "records/encoding.hpp"
#include "records/error.hpp"
#include "records/text.hpp"

namespace sluice {
namespace {

struct Reference {
  std::string_view name;  ///< Empty if the `$` starts no reference.
  size_t length = 0;
  bool braced = false;
};

Reference read_reference(std::string_view text) {
  const bool braced = text.starts_with("${");
  const size_t start = braced ? 2 : 1;
  size_t end = start;
  while (end < text.size() && (is_letter(text[end]) || is_digit(text[end]) || text[end] == '_' ||
                               (braced && (text[end] == '.' || text[end] == '-')))) {
    ++end;
  }
  if (braced && !text.substr(end).starts_with('}')) return {};
  return {text.substr(start, end - start), braced ? end + 1 : end, braced};
}

bool in_bare_word(char c) {
  return is_letter(c) || is_digit(c) || c == '.' || c == '-' || c == '+';
}

/// DataX users pass a column list as `a","b` to turn the one string of `["${columns}"]` into
/// several. It is the only value whose quotes are not escaped, and only as a list's element.
bool is_string_list(const std::string& value) {
  if (value.find('"') == std::string::npos) return false;
  const auto list =
      nlohmann::json::parse("[\"" + value + "\"]", nullptr, /*allow_exceptions=*/false);
  return list.is_array() && list.size() > 1 &&
         std::ranges::all_of(list, [](const auto& element) { return element.is_string(); });
}

class Substitution {
 public:
  Substitution(std::string_view text, const Variables& variables, std::string_view origin,
               Undefined undefined)
      : text_(text), variables_(variables), origin_(origin), undefined_(undefined) {}

  std::string run() && {
    while (at_ < text_.size()) {
      const std::string_view rest = text_.substr(at_);
      if (rest[0] != '$' || !replace(read_reference(rest))) copy(rest);
      check_document_size(out_, origin_);
    }
    return std::move(out_);
  }

 private:
  void copy(std::string_view rest) {
    const char c = rest[0];
    size_t length = 1;
    if (c == '"') {
      in_string_ = !in_string_;
      after_quote_ = at_ + 1;
    } else if (in_string_) {
      if (c == '\\') length = 2;
    } else if (c == '[' || c == '{') {
      open_ += c;
    } else if ((c == ']' || c == '}') && !open_.empty()) {
      open_.pop_back();
    } else {
      length = std::max<size_t>(1, comment_length(rest));
    }
    out_ += rest.substr(0, length);
    at_ += length;
  }

  bool replace(const Reference& reference) {
    if (reference.name.empty()) return false;
    const auto variable = variables_.find(reference.name);
    if (variable != variables_.end()) {
      append(variable->second, reference);
    } else if (undefined_ == Undefined::Skip && !in_string_) {
      skip_word(reference);
      return true;
    } else if (undefined_ == Undefined::Fail && reference.braced) {
      if (in_password(reference))
        fail(
            "the password holds a ${...} that is not defined; pass the whole password as a "
            "variable");
      fail(fmt::format("${{{0}}} is not defined; give it with -p {0}=VALUE, or under \"params\"",
                       reference.name));
    } else {
      return false;
    }
    at_ += reference.length;
    return true;
  }

  /// Whether the reference may be only some characters of a password, which must not be shown.
  bool in_password(const Reference& reference) const {
    if (!in_string_ ||
        (at_ == after_quote_ && text_.substr(at_ + reference.length).starts_with('"')))
      return false;
    constexpr size_t key_reach = 24;
    return lower(text_.substr(0, at_).substr(after_quote_ - std::min(after_quote_, key_reach)))
               .find("password") != std::string::npos;
  }

  /// Puts `null` for the reference and the rest of its word, as in `${megabytes}000000`.
  void skip_word(const Reference& reference) {
    while (!out_.empty() && in_bare_word(out_.back())) out_.pop_back();
    out_ += "null";
    at_ += reference.length;
    while (at_ < text_.size() && in_bare_word(text_[at_])) ++at_;
  }

  void append(const std::string& value, const Reference& reference) {
    if (!is_utf8(value)) fail(fmt::format("the value of ${{{}}} is not UTF-8", reference.name));
    const bool whole_element = open_.ends_with('[') && at_ == after_quote_ &&
                               text_.substr(at_ + reference.length).starts_with('"');
    if (!in_string_ || (whole_element && is_string_list(value))) {
      out_ += value;
      return;
    }
    const std::string quoted = nlohmann::json(value).dump();
    out_.append(quoted, 1, quoted.size() - 2);
  }

  [[noreturn]] void fail(std::string_view problem) const {
    const auto line = std::ranges::count(text_.substr(0, at_), '\n') + 1;
    throw Error(Fault::Invalid, fmt::format("{}: line {}: {}", origin_, line, problem));
  }

  std::string_view text_;
  const Variables& variables_;
  std::string_view origin_;
  Undefined undefined_;
  size_t at_ = 0;
  bool in_string_ = false;
  size_t after_quote_ = 0;  ///< Follows the last quote that was not escaped.
  std::string open_;        ///< The brackets that enclose `at_`.
  std::string out_;
};

}  // namespace

std::string substitute(std::string_view text, const Variables& variables, std::string_view origin,
                       Undefined undefined) {
  check_document_size(text, origin);
  return Substitution(text, variables, origin, undefined).run();
}

}  // namespace sluice
