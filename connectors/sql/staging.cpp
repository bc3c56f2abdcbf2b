#include "connectors/sql/staging.hpp"

#include <fmt/format.h>
#include <zlib.h>

namespace sluice::sql {
namespace {

/// Short enough for any table's name, and the same for every run on that table.
std::string stage_prefix(const TableName& live, std::string_view role) {
  return fmt::format(
      "_sluice_{}_{:08x}_", role,
      crc32_z(0, reinterpret_cast<const Bytef*>(live.name.data()), live.name.size()));
}

void drop(Database& database, const TableName& table) {
  database.execute("DROP TABLE IF EXISTS " + database.quoted(table));
}

}  // namespace

Swap plan_swap(const TableName& live, const RunIdentity& run) {
  const std::string tail = run.token.substr(0, 12);
  return {live,
          {live.schema, stage_prefix(live, "new") + tail},
          {live.schema, stage_prefix(live, "old") + tail}};
}

void create_stage(Database& database, const Swap& swap, Journal& journal, const std::string& step) {
  journal.once(step, /*repeatable=*/true, [&] {
    drop(database, swap.stage);
    database.create_stage(swap);
  });
}

void swap_in(Database& database, const std::vector<Swap>& swaps, Journal& journal,
             const std::string& step) {
  journal.once(step, /*repeatable=*/true, [&] {
    // The retired table exists only once the swap has happened.
    if (database.has_table(swaps.front().retired)) return;
    try {
      database.swap_in(swaps);
    } catch (const Error&) {
      // A swap that an earlier attempt left waiting on the server may have just gone through.
      if (!database.has_table(swaps.front().retired)) throw;
    }
  });
  for (const Swap& swap : swaps) {
    drop(database, swap.retired);
    // What earlier runs staged for this table is now out of date.
    for (std::string& name :
         database.list_tables(swap.live.schema, stage_prefix(swap.live, "new"))) {
      drop(database, {swap.live.schema, std::move(name)});
    }
  }
}

void drop_stage(Database& database, const Swap& swap) {
  for (const TableName& table : {swap.stage, swap.retired}) {
    if (database.has_table(table)) drop(database, table);
  }
}

}  // namespace sluice::sql
