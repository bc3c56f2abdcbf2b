#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace sluice {

std::string sha256_hex(std::string_view bytes);

std::string random_hex(size_t bytes);

/// AES-256-GCM. A sealed text is the nonce, the ciphertext and the tag, in that order.
class Cipher {
 public:
  static constexpr size_t key_bytes = 32;

  /// Throws `Error`, naming `origin`, unless `hex_key` is 64 hex digits.
  Cipher(const std::string& hex_key, std::string_view origin);

  /// The result opens only with the same `context`, so it cannot be moved to another record.
  std::string seal(std::string_view plain, std::string_view context) const;
  /// Empty if the key or the context is another, or the text is damaged.
  std::optional<std::string> open(std::string_view sealed, std::string_view context) const;

 private:
  std::array<unsigned char, key_bytes> key_{};
};

}  // namespace sluice
