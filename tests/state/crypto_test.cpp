#include "state/crypto.hpp"

#include <gtest/gtest.h>

#include "records/error.hpp"

namespace sluice {
namespace {

TEST(Crypto, HashesAsSha256) {
  EXPECT_EQ(sha256_hex("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Cipher, OpensWhatItSealedUnderAFreshNonce) {
  const Cipher cipher(random_hex(Cipher::key_bytes), "key");
  for (const std::string& plain : {std::string(), std::string("job"), std::string(100'000, '\0')}) {
    EXPECT_EQ(cipher.open(cipher.seal(plain, "run"), "run"), plain);
    EXPECT_NE(cipher.seal(plain, "run"), cipher.seal(plain, "run"));
  }
}

TEST(Cipher, NoticesAnyChange) {
  const Cipher cipher(random_hex(Cipher::key_bytes), "key");
  const std::string sealed = cipher.seal("job", "run");
  EXPECT_FALSE(cipher.open(sealed, "another run"));
  for (size_t at = 0; at < sealed.size(); ++at) {
    std::string damaged = sealed;
    damaged[at] ^= 1;
    EXPECT_FALSE(cipher.open(damaged, "run")) << at;
    EXPECT_FALSE(cipher.open(sealed.substr(0, at), "run")) << at;
  }
}

TEST(Cipher, NeedsSixtyFourHexDigits) {
  for (const std::string& key : {std::string(), std::string(62, 'a'), std::string(63, 'a'),
                                 std::string(66, 'a'), std::string(64, 'g')}) {
    EXPECT_THROW(Cipher(key, "key"), Error) << key;
  }
}

}  // namespace
}  // namespace sluice
