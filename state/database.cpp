#include "state/database.hpp"

#include <fmt/core.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include <system_error>
#include <utility>

#include "records/error.hpp"

namespace sluice {
namespace {

constexpr int busy_milliseconds = 10'000;
/// The first process to open the file reads the whole log, so it is kept short.
constexpr int checkpoint_pages = 256;

}  // namespace

Database::Rows::Rows(const Database& database, sqlite3_stmt* statement)
    : database_(database), statement_(statement, sqlite3_reset) {}

bool Database::Rows::next() {
  column_ = 0;
  const int result = sqlite3_step(statement_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) database_.check(result);
  return result == SQLITE_ROW;
}

int64_t Database::Rows::integer() { return sqlite3_column_int64(statement_.get(), column_++); }

std::string Database::Rows::text() {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column_));
  return {bytes, bytes + sqlite3_column_bytes(statement_.get(), column_++)};
}

bool Database::Rows::skip_null() {
  const bool null = sqlite3_column_type(statement_.get(), column_) == SQLITE_NULL;
  if (null) ++column_;
  return null;
}

std::optional<int64_t> Database::Rows::optional_integer() {
  return skip_null() ? std::nullopt : std::optional(integer());
}

std::optional<std::string> Database::Rows::optional_text() {
  return skip_null() ? std::nullopt : std::optional(text());
}

void Database::Rows::bind(int64_t value) {
  database_.check(sqlite3_bind_int64(statement_.get(), ++parameter_, value));
}

void Database::Rows::bind(std::string_view value) {
  database_.check(sqlite3_bind_text64(statement_.get(), ++parameter_, value.data(), value.size(),
                                      SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Database::Rows::bind(Blob value) {
  database_.check(sqlite3_bind_blob64(statement_.get(), ++parameter_, value.bytes.data(),
                                      value.bytes.size(), SQLITE_TRANSIENT));
}

void Database::Rows::bind(std::nullopt_t) {
  database_.check(sqlite3_bind_null(statement_.get(), ++parameter_));
}

Database::Database(std::filesystem::path path)
    : path_(std::move(path)), connection_(nullptr, sqlite3_close_v2) {
  // SQLite would let anyone read a file that it creates. Its logs copy the file's mode.
  ::mknod(path_.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0);
  sqlite3* connection = nullptr;
  const int result = sqlite3_open(path_.c_str(), &connection);
  connection_.reset(connection);
  check(result);
  check(sqlite3_busy_timeout(connection, busy_milliseconds));
  check(sqlite3_wal_autocheckpoint(connection, checkpoint_pages));
  // Folding the log into the file at each exit would cost every short run two more syncs.
  check(sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr));
}

void Database::run_script(const char* sql) {
  check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

void Database::transaction(Commit commit, const std::function<void()>& body) {
  run_script(commit == Commit::Durable ? "PRAGMA synchronous = FULL; BEGIN IMMEDIATE"
                                       : "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE");
  try {
    body();
    run_script("COMMIT");
  } catch (...) {
    // This fails harmlessly if the error has rolled the transaction back already.
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

sqlite3_stmt* Database::prepared(std::string_view sql) {
  if (const auto found = statements_.find(sql); found != statements_.end()) {
    return found->second.get();
  }
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &statement,
                           nullptr));
  statements_.emplace(sql, Statement(statement, sqlite3_finalize));
  return statement;
}

int Database::changes() const { return sqlite3_changes(connection_.get()); }

void Database::check(int result) const {
  if (result == SQLITE_OK) return;
  std::string reason = sqlite3_errmsg(connection_.get());
  if (const int cause = sqlite3_system_errno(connection_.get());
      result == SQLITE_IOERR && cause != 0) {
    reason += ": " + std::generic_category().message(cause);
  }
  if (result == SQLITE_IOERR || result == SQLITE_FULL) reason += "; see that its disk has room";
  throw Error(Fault::Failed, fmt::format("state store {}: {}", path_.string(), reason));
}

}  // namespace sluice
