#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace sluice {

/// A connection to the state's SQLite file, for one thread at a time. Failures throw `Error`.
class Database {
 public:
  struct Blob {
    std::string_view bytes;
  };

  /// A statement's result. Values are taken from left to right.
  class Rows {
   public:
    bool next();
    int64_t integer();
    std::string text();
    std::optional<int64_t> optional_integer();
    std::optional<std::string> optional_text();

   private:
    friend class Database;
    Rows(const Database& database, sqlite3_stmt* statement);
    bool skip_null();
    void bind(int64_t value);
    void bind(std::string_view value);
    void bind(const std::string& value) { bind(std::string_view(value)); }
    void bind(Blob value);
    void bind(std::nullopt_t);
    template <typename Value>
    void bind(const std::optional<Value>& value) {
      value ? bind(*value) : bind(std::nullopt);
    }

    const Database& database_;
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;  ///< Resets it, for reuse.
    int parameter_ = 0;
    int column_ = 0;
  };

  enum class Commit {
    Quick,    ///< Outlives the process.
    Durable,  ///< Also outlives a loss of power, as does everything committed before it.
  };

  explicit Database(std::filesystem::path path);

  void run_script(const char* sql);

  template <typename... Values>
  Rows query(std::string_view sql, const Values&... values) {
    Rows rows(*this, prepared(sql));
    (rows.bind(values), ...);
    return rows;
  }

  /// For a query that gives one number.
  template <typename... Values>
  int64_t number(std::string_view sql, const Values&... values) {
    Rows rows = query(sql, values...);
    rows.next();
    return rows.integer();
  }

  /// Returns how many rows changed.
  template <typename... Values>
  int execute(std::string_view sql, const Values&... values) {
    query(sql, values...).next();
    return changes();
  }

  /// Runs `body` as the only writer. If it throws, nothing changes.
  void transaction(Commit commit, const std::function<void()>& body);

 private:
  sqlite3_stmt* prepared(std::string_view sql);
  int changes() const;
  void check(int result) const;

  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;
  std::filesystem::path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<std::string, Statement, std::less<>> statements_;
};

}  // namespace sluice
