#pragma once

#include <functional>
#include <string_view>

#include "cli/commands.hpp"
#include "records/accounts.hpp"

namespace sluice {

/// Spells out all of `rows`, and gives the text to `write` a piece at a time.
void export_dirty_rows(const DirtyFeed& rows, DirtyFormat format,
                       const std::function<void(std::string_view)>& write);

}  // namespace sluice
