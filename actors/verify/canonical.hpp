#pragma once

#include <string>
#include <string_view>

#include "records/decimal.hpp"
#include "records/types.hpp"

namespace sluice {

/// Gives one form to all the ways to spell a value of a target's column, so that what was written
/// and what is read back are equal exactly when their values are.
class Canonical {
 public:
  /// `untyped` says that the target keeps only integers, doubles, text and bytes, whatever the
  /// column is declared as.
  Canonical(ColumnType type, bool untyped);

  /// The result's text lasts until the next call.
  Value operator()(const Value& value) {
    return value.kind == plain_kind_ || value.is_null() ? value : respell(value);
  }

 private:
  /// Texts that the target parses, and prints in its own way.
  enum class Syntax { None, Padded, Json, Members, Uuid, Address };
  static Syntax syntax_of(const ColumnType& type);

  Value respell(Value value);
  Value as_stored(const Value& value);
  Value real(const Value& value);
  Value decimal(std::string_view digits);
  std::string_view text(std::string_view text);

  ColumnType type_;
  bool untyped_;
  Syntax syntax_;
  Kind plain_kind_ = Kind::Null;  ///< Values of this kind have only one form.
  Decimal number_;
  std::string stored_;
  std::string spelling_;
};

}  // namespace sluice
