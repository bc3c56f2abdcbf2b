#pragma once

#include <map>
#include <string>
#include <string_view>

namespace sluice {

using Variables = std::map<std::string, std::string, std::less<>>;

enum class Undefined {
  Fail,  ///< An undefined `${name}` is an error.
  Skip,  ///< It is left out, so that the rest of the job can be parsed.
};

/// Replaces `${name}` and `$name` in a job's JSON text, in one pass. A value that lands inside a
/// string is escaped. An undefined `$name` stays as it is.
std::string substitute(std::string_view text, const Variables& variables, std::string_view origin,
                       Undefined undefined = Undefined::Fail);

}  // namespace sluice
