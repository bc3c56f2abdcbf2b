#pragma once

#include "connectors/mysql/row_session.hpp"
#include "connectors/mysql/row_text.hpp"

namespace sluice::mysql {

/// Writes with `INSERT IGNORE`, which passes over duplicates at full speed but would also let cut
/// and zeroed values in. So it is kept only if every warning is a duplicate's. Otherwise it is
/// false, with nothing counted and the transaction rolled back.
bool insert_ignoring_duplicates(RowSession& session, const WritePlan& plan, const RowText& text,
                                Rows rows, Tally& tally);

}  // namespace sluice::mysql
