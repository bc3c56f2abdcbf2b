#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "state/crypto.hpp"
#include "state/store.hpp"

namespace sluice {

/// The store in `folder`, which must exist. Processes on one machine may share it.
/// Without a `cipher` the folder makes and keeps its own key.
std::shared_ptr<Store> open_sqlite_store(const std::filesystem::path& folder,
                                         const std::optional<Cipher>& cipher);

}  // namespace sluice
