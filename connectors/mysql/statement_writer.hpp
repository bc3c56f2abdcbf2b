#pragma once

#include <cstdint>
#include <string>

#include "connectors/mysql/row_session.hpp"
#include "connectors/mysql/row_text.hpp"

namespace sluice::mysql {

/// The strict path: small statements, several to a packet. The server stops at the first that
/// fails, so rows apply in order, and a bad one is found without losing its neighbours.
class StatementWriter {
 public:
  StatementWriter(RowSession& session, std::stop_token stop)
      : session_(session), stop_(std::move(stop)) {}

  /// Returns how many rows the server refused.
  size_t write(const WritePlan& plan, const RowText& text, Rows rows, Tally& tally);

 private:
  class Pass;

  RowSession& session_;
  std::stop_token stop_;
  std::string packet_;
  uint64_t next_mark_ = 1;
  /// How far apart refused rows have lately been. Closer ones call for smaller statements.
  double rows_between_faults_ = 1e9;
};

}  // namespace sluice::mysql
