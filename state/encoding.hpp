#pragma once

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

std::string seal_entry(const Cipher& cipher, const std::string& run, const std::string& key,
                       std::string_view value);
/// Throws `Error` if the journal's entry was sealed with another key.
std::string open_entry(const Cipher& cipher, const std::string& run, const std::string& key,
                       std::string_view sealed);

std::string pack_values(const std::vector<OwnedValue>& values);
std::vector<OwnedValue> unpack_values(std::string_view packed);

std::string pack_names(const std::vector<std::string>& names);
std::vector<std::string> unpack_names(std::string_view packed);

}  // namespace sluice
