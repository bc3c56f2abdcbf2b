#include "state/crypto.hpp"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <memory>

#include "records/error.hpp"
#include "records/text.hpp"

namespace sluice {
namespace {

constexpr size_t nonce_bytes = 12;
constexpr size_t tag_bytes = 16;

void require(bool succeeded) {
  if (!succeeded) throw Error(Fault::Failed, "the system's cryptography failed");
}

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  require(getentropy(bytes.data(), count) == 0);
  return bytes;
}

enum class Direction { Decrypt = 0, Encrypt = 1 };

/// Encrypting fills `tag`, and decrypting checks it.
std::optional<std::string> apply_gcm(Direction direction, const unsigned char* key,
                                     std::string_view nonce, std::string_view context,
                                     std::string_view input, std::string& tag) {
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owner(EVP_CIPHER_CTX_new(),
                                                                              EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* gcm = owner.get();
  std::string output(input.size(), '\0');
  auto* out = reinterpret_cast<unsigned char*>(output.data());
  int length = 0;
  require(gcm != nullptr &&
          EVP_CipherInit_ex(gcm, EVP_aes_256_gcm(), nullptr, key, bytes_of(nonce),
                            static_cast<int>(direction)) == 1 &&
          EVP_CipherUpdate(gcm, nullptr, &length, bytes_of(context),
                           static_cast<int>(context.size())) == 1 &&
          EVP_CipherUpdate(gcm, out, &length, bytes_of(input), static_cast<int>(input.size())) ==
              1);
  if (direction == Direction::Decrypt) {
    require(EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_SET_TAG, tag_bytes, tag.data()) == 1);
  }
  if (EVP_CipherFinal_ex(gcm, out + length, &length) != 1) return std::nullopt;
  if (direction == Direction::Encrypt) {
    require(EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_GET_TAG, tag_bytes, tag.data()) == 1);
  }
  return output;
}

}  // namespace

std::string sha256_hex(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  require(SHA256(bytes_of(bytes), bytes.size(), reinterpret_cast<unsigned char*>(digest.data())) !=
          nullptr);
  return lower(hex(digest));
}

std::string random_hex(size_t bytes) { return lower(hex(random_bytes(bytes))); }

Cipher::Cipher(const std::string& hex_key, std::string_view origin) {
  size_t length = 0;
  if (OPENSSL_hexstr2buf_ex(key_.data(), key_.size(), &length, hex_key.c_str(), '\0') != 1 ||
      length != key_.size()) {
    throw Error(Fault::Invalid, fmt::format("{} must hold 64 hex digits", origin));
  }
}

std::string Cipher::seal(std::string_view plain, std::string_view context) const {
  const std::string nonce = random_bytes(nonce_bytes);
  std::string tag(tag_bytes, '\0');
  const auto body = apply_gcm(Direction::Encrypt, key_.data(), nonce, context, plain, tag);
  require(body.has_value());
  return nonce + *body + tag;
}

std::optional<std::string> Cipher::open(std::string_view sealed, std::string_view context) const {
  if (sealed.size() < nonce_bytes + tag_bytes) return std::nullopt;
  std::string tag(sealed.substr(sealed.size() - tag_bytes));
  return apply_gcm(Direction::Decrypt, key_.data(), sealed.substr(0, nonce_bytes), context,
                   sealed.substr(nonce_bytes, sealed.size() - nonce_bytes - tag_bytes), tag);
}

}  // namespace sluice
