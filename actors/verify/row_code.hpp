#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "actors/verify/canonical.hpp"
#include "records/batch.hpp"

// A row's code is a short string of bytes that is the same for rows of the same values. It starts
// with the key, so sorting codes brings each key's rows together. A long value is held as its start
// and its hash, so a code's size depends only on the number of columns.

namespace sluice {

/// The columns that are compared, with those of the key first.
struct RowLayout {
  struct Field {
    size_t position = 0;  ///< Among the load's target columns.
    Column column;
    bool untyped = false;  ///< As for `Canonical`.
  };
  std::vector<Field> fields;
  size_t key_fields = 0;

  /// The values of a code, by field.
  std::vector<Value> decode(std::string_view code) const;
  /// The start of `code` that holds its key. Nothing if there is no key, or a NULL in it.
  std::optional<std::string_view> key_of(std::string_view code) const;
  /// Such as `id = 7`: the key, or every value if the key does not tell rows apart.
  std::string name(std::span<const Value> values) const;
};

/// A value as it appears in a message, cut short if it is long.
std::string show_value(const Value& value);

/// Makes codes. Each thread needs its own.
class RowCoder {
 public:
  struct Code {
    std::string_view row;
    std::string_view key;  ///< The whole row, if the layout has no key.
  };

  /// Keeps a reference to `layout`.
  explicit RowCoder(const RowLayout& layout);

  /// `columns` are the load's target columns. The result lasts until the next call.
  Code encode(const std::vector<Array>& columns, RowIndex row);

 private:
  const RowLayout& layout_;
  std::vector<Canonical> forms_;  ///< By field.
  std::string code_;
};

}  // namespace sluice
