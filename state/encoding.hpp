#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "state/crypto.hpp"
#include "state/store.hpp"

// How any store keeps what is not a plain column. CBOR, unlike JSON, takes any bytes unchanged.
namespace sluice {

std::string seal_job(const Cipher& cipher, const std::string& run, const JobText& job);
/// Throws `Error` if the job was sealed with another key.
JobText open_job(const Cipher& cipher, const std::string& run, std::string_view sealed);

std::string pack_values(const std::vector<std::optional<std::string>>& values);
std::vector<std::optional<std::string>> unpack_values(std::string_view packed);

}  // namespace sluice
