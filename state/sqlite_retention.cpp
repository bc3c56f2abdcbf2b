#include "state/sqlite_retention.hpp"

#include <string>
#include <vector>

#include "state/run_record.hpp"

namespace sluice {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds default_retention = std::chrono::days(30);
/// By default Kafka keeps a message for 7 days, and so may deliver it again for that long.
constexpr milliseconds identity_afterlife = std::chrono::days(30);
constexpr int64_t runs_per_slice = 20;
constexpr int64_t rows_per_slice = 2000;

int64_t settle_retention(Database& database, std::optional<milliseconds> given) {
  const int64_t known = database.number("SELECT coalesce((SELECT milliseconds FROM retention), ?)",
                                        default_retention.count());
  if (!given || given->count() == known) return known;
  database.transaction(Database::Commit::Quick, [&] {
    database.execute("REPLACE INTO retention (rowid, milliseconds) VALUES (1, ?)", given->count());
  });
  return given->count();
}

/// A replay reads the dirty rows of its run, which therefore stays as long as it does.
std::vector<std::string> runs_ended_before(Database& database, int64_t cutoff) {
  std::vector<std::string> runs;
  auto rows = database.query(
      "SELECT run FROM runs WHERE state IN ('succeeded', 'failed', 'cancelled') AND ended < ?1"
      " AND NOT EXISTS (SELECT 1 FROM runs replay WHERE replay.run = runs.replayed_by"
      " AND coalesce(replay.ended, ?1) >= ?1) LIMIT ?2",
      cutoff, runs_per_slice);
  while (rows.next()) runs.push_back(rows.text());
  return runs;
}

/// The dirty rows may be too many for one slice, so they are only listed for removal.
void expire(Database& database, const std::string& run, int64_t now) {
  database.execute(
      "UPDATE identities SET released = ? WHERE key = (SELECT identity FROM runs WHERE run = ?)",
      now, run);
  database.execute("REPLACE INTO expired VALUES (?)", run);
  for (const std::string table : {"runs", "jobs", "journal", "dirty_columns"}) {
    database.execute("DELETE FROM " + table + " WHERE run = ?", run);
  }
}

void sweep(Database& database, int64_t released_before) {
  database.execute(
      "DELETE FROM dirty_rows WHERE rowid IN"
      " (SELECT rowid FROM dirty_rows WHERE run IN expired LIMIT ?)",
      rows_per_slice);
  database.execute(
      "DELETE FROM expired WHERE NOT EXISTS (SELECT 1 FROM dirty_rows WHERE run = expired.run)");
  database.execute(
      "DELETE FROM identities WHERE key IN (SELECT key FROM identities WHERE released < ? LIMIT ?)",
      released_before, runs_per_slice);
}

}  // namespace

bool prune_tables(Database& database, std::optional<milliseconds> retention) {
  const int64_t now = current_instant().time_since_epoch().count();
  const int64_t cutoff = now - settle_retention(database, retention);
  const int64_t released_before = now - identity_afterlife.count();
  if (runs_ended_before(database, cutoff).empty() &&
      database.number("SELECT EXISTS (SELECT 1 FROM expired)"
                      " OR EXISTS (SELECT 1 FROM identities WHERE released < ?)",
                      released_before) == 0) {
    return false;
  }
  database.transaction(Database::Commit::Quick, [&] {
    for (const std::string& run : runs_ended_before(database, cutoff)) expire(database, run, now);
    sweep(database, released_before);
  });
  return true;
}

}  // namespace sluice
