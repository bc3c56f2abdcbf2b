#pragma once

#include <vector>

#include "connectors/mysql/row_session.hpp"
#include "connectors/mysql/row_text.hpp"

namespace sluice::mysql {

/// The strict path for batches with no bad row: prepared statements, which the server parses once.
class PreparedWriter {
 public:
  explicit PreparedWriter(RowSession& session) : session_(session) {}

  /// Writes the first of `rows` in whole statements, and returns how many. It stops before a
  /// statement that fails for a row's sake, which the server has then undone.
  size_t write(const WritePlan& plan, const RowText& text, Rows rows);

 private:
  bool prepare(const WritePlan& plan, size_t columns, size_t rows);

  RowSession& session_;
  const WritePlan* plan_ = nullptr;
  Statement statement_;
  std::vector<MYSQL_BIND> binds_;
  std::vector<RowText::Parameter> parameters_;
};

}  // namespace sluice::mysql
