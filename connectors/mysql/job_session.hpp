#pragma once

#include <memory>

#include "connectors/mysql/session.hpp"

namespace sql {
class Connection;
}

namespace sluice::mysql {

/// The connection for a job's own steps, on Connector/C++: catalogue, planning, `preSql`.
class JobSession final : public Session {
 public:
  JobSession(const Endpoint& endpoint, std::stop_token stop);
  ~JobSession() override;

  sql::TextRows query(const std::string& sql) override;

 private:
  std::unique_ptr<::sql::Connection> connection_;
};

}  // namespace sluice::mysql
