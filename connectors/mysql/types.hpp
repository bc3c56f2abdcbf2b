#pragma once

#include <mysql.h>

#include <string>

#include "records/types.hpp"

namespace sluice::mysql {

/// What a result column gives. A `TIMESTAMP` comes as an `Instant` that still needs its zone.
/// With `raw_text`, lengths are in the column's own character set instead of utf8mb4.
ColumnType type_of_field(const MYSQL_FIELD& field, bool raw_text);

/// What a table's column holds, from its `COLUMN_TYPE` and `COLLATION_NAME`.
ColumnType type_of_declaration(const std::string& declared, const std::string& collation);

}  // namespace sluice::mysql
