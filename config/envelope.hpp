#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/variables.hpp"

namespace sluice {

/// The top-level keys that Sluice adds to a DataX job file.
struct Envelope {
  std::optional<std::string> id;
  std::optional<std::string> name;
  Variables params;
};

inline constexpr size_t max_label_bytes = 200;  ///< For `id` and `name`.

/// Reads the envelope of a job whose variables are not yet filled in. `given` join its `params`,
/// and win over them. Throws `Error`.
Envelope read_envelope(std::string_view text, const std::string& origin,
                       const Variables& given = {});

/// `text` with `envelope` in place of its own. Its lines keep their numbers.
/// `text` must have passed `read_envelope`.
std::string with_envelope(std::string_view text, const Envelope& envelope);

}  // namespace sluice
