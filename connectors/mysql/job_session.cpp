#include "connectors/mysql/job_session.hpp"

#include <cppconn/connection.h>
#include <cppconn/exception.h>
#include <cppconn/resultset.h>
#include <cppconn/resultset_metadata.h>
#include <cppconn/statement.h>
#include <mysql_driver.h>

#include <algorithm>

namespace sluice::mysql {
namespace {

::sql::ConnectOptionsMap options_for(const Endpoint& endpoint, const Host& host) {
  ::sql::ConnectOptionsMap options;
  const auto set = [&](const char* name, const std::string& value) {
    if (!value.empty()) options[name] = ::sql::SQLString(value);
  };
  set("hostName", "tcp://" + host.address());
  set("userName", endpoint.login.user);
  // An empty password would be taken from the process's MYSQL_PWD; a lone NUL reads as empty.
  set("password", endpoint.login.password + '\0');
  set("schema", endpoint.database);
  set("rsaKey", endpoint.server_key_file);
  set("sslCA", endpoint.tls.ca_file);
  set("sslCAPath", endpoint.tls.ca_folder());
  set("sslCert", endpoint.tls.certificate_file);
  set("sslKey", endpoint.tls.key_file);
  options["sslEnforce"] = endpoint.tls.offered;
  options["sslVerify"] = endpoint.tls.verifies_host;
  options["OPT_LOCAL_INFILE"] = 0;
  options["OPT_CONNECT_TIMEOUT"] = static_cast<int>(endpoint.connect_seconds);
  options["OPT_READ_TIMEOUT"] = static_cast<int>(endpoint.socket_seconds);
  options["OPT_WRITE_TIMEOUT"] = static_cast<int>(endpoint.socket_seconds);
  options["CLIENT_MULTI_STATEMENTS"] = endpoint.multi_queries;
  return options;
}

sql::TextRows read_rows(::sql::Statement& statement) {
  const std::unique_ptr<::sql::ResultSet> result(statement.getResultSet());
  const unsigned width = result->getMetaData()->getColumnCount();
  sql::TextRows rows;
  while (result->next()) {
    sql::TextRow& row = rows.emplace_back(width);
    for (unsigned column = 1; column <= width; ++column) {
      if (!result->isNull(column)) row[column - 1] = result->getString(column).asStdString();
    }
  }
  return rows;
}

}  // namespace

JobSession::JobSession(const Endpoint& endpoint, std::stop_token stop)
    : Session(endpoint, std::move(stop)) {
  // The connector makes its driver on first use, without a lock.
  static ::sql::Driver* const driver = ::sql::mysql::get_driver_instance();
  open([&](const Host& host) {
    try {
      auto options = options_for(endpoint, host);
      connection_.reset(driver->connect(options));
    } catch (const ::sql::SQLException& error) {
      fail(error.getErrorCode(), error.getSQLStateCStr(), error.what());
    }
  });
}

JobSession::~JobSession() = default;

sql::TextRows JobSession::query(const std::string& sql) {
  throw_if_stopped(stop());
  const Interruption interruption(*this, -1);
  try {
    const std::unique_ptr<::sql::Statement> statement(connection_->createStatement());
    sql::TextRows rows;
    // The connector answers alike for "no rows" and "no more results", so ask once for each
    // statement that there can be. Otherwise a later statement's error would go unseen.
    auto unanswered = std::ranges::count(sql, ';') + 1;
    for (bool has_rows = statement->execute(sql); has_rows || unanswered-- > 0;
         has_rows = statement->getMoreResults()) {
      if (has_rows) rows = read_rows(*statement);
    }
    return rows;
  } catch (const ::sql::SQLException& error) {
    fail(error.getErrorCode(), error.getSQLStateCStr(), error.what());
  }
}

}  // namespace sluice::mysql
