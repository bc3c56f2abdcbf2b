#pragma once

#include <sqlite3.h>

#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "config/reach.hpp"
#include "connectors/sql/database.hpp"

namespace sluice::sqlite {

struct Endpoint {
  std::filesystem::path file;
  std::vector<std::string> session;
  Reach reach;
  bool writes = false;
};

struct Finalize {
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using Statement = std::unique_ptr<sqlite3_stmt, Finalize>;

/// An open database file, whose statements end on a stop and stay within the job's reach.
class Connection {
 public:
  /// A writer's file is created if it is missing.
  Connection(const Endpoint& endpoint, std::stop_token stop);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  sqlite3* handle() const { return handle_.get(); }
  /// `sql` must be one statement.
  Statement prepare(const std::string& sql);
  /// False when there are no more rows.
  bool step(const Statement& statement);
  void execute(const std::string& script);
  sql::TextRows query(const std::string& sql);
  /// Throws the connection's last error.
  [[noreturn]] void fail() const;

 private:
  struct Close {
    void operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }
  };
  bool allows(int action, const char* argument) const;

  const Endpoint& endpoint_;
  std::stop_token stop_;
  std::unique_ptr<sqlite3, Close> handle_;
};

}  // namespace sluice::sqlite
