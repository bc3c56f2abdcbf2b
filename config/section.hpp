#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/secrets.hpp"
#include "records/error.hpp"

namespace sluice {

inline constexpr size_t max_document_bytes = 1 << 20;
inline constexpr size_t max_document_depth = 32;

/// One JSON object of a job or settings file, read once into a typed struct.
///
/// Every mistake throws an `Error` that names the file and the key. `null` equals absent, and
/// numbers and flags may be given as strings. Keys that nobody asked for become warnings.
class Section {
 public:
  /// The root object of `text`. `origin` names the file in messages.
  static Section parse(std::string_view text, std::string origin);

  bool has(std::string_view key) const;
  bool has_object(std::string_view key) const;
  std::optional<std::string> text(std::string_view key) const;
  /// Fails if the key is missing or blank. `wanted` says what it should hold.
  std::string required_text(std::string_view key, std::string_view wanted) const;
  /// Text that `secrets()` will hide.
  std::optional<std::string> secret(std::string_view key) const;
  /// A list of texts, or one text alone. Empty if absent.
  std::vector<std::string> texts(std::string_view key) const;
  std::optional<int64_t> integer(std::string_view key,
                                 int64_t min = std::numeric_limits<int64_t>::min(),
                                 int64_t max = std::numeric_limits<int64_t>::max()) const;
  std::optional<double> number(std::string_view key, double min, double max) const;
  std::optional<bool> flag(std::string_view key) const;
  /// An object; an empty one if absent.
  Section child(std::string_view key) const;
  /// A list of objects. Empty if absent.
  std::vector<Section> children(std::string_view key) const;
  std::vector<std::string> keys() const;
  /// The object as JSON in one spelling, with no password in it. Call it when all has been read.
  std::string spell_without_secrets() const;
  /// Accepts keys that have no effect.
  void ignore(std::initializer_list<std::string_view> names) const;

  /// The file and the path of `key`, or of this object if `key` is empty.
  std::string place(std::string_view key = {}) const;
  /// `problem` says what would be right. The value found belongs in `detail`.
  [[noreturn]] void fail(std::string_view key, std::string_view problem,
                         std::string detail = {}) const;
  /// The result of `read()`. An `Error` that it throws is reported as a mistake at `key`.
  template <class Read>
  auto check(std::string_view key, Read read) const {
    try {
      return read();
    } catch (const Error& error) {
      fail(key, error.what(), error.detail());
    }
  }
  void warn(std::string_view key, std::string_view problem) const;

  /// The whole document's warnings, unknown keys included. Call it when all has been read.
  std::vector<std::string> warnings() const;
  /// The whole document's secrets.
  Secrets& secrets() const;

 private:
  struct Document;
  Section(std::shared_ptr<Document> document, const nlohmann::json* object, std::string path);
  const nlohmann::json* find(std::string_view key) const;
  std::string path_of(std::string_view key) const;

  std::shared_ptr<Document> document_;
  const nlohmann::json* object_;
  std::string path_;
};

/// The name in `known` that `name` is most likely a misspelling of.
std::optional<std::string> nearest(std::string_view name, const std::vector<std::string>& known);

}  // namespace sluice
