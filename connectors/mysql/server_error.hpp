#pragma once

#include <optional>
#include <string>

#include "records/error.hpp"

namespace sluice::mysql {

/// A failure as the server or the client library reported it.
class ServerError : public Error {
 public:
  /// `address` names the server.
  ServerError(unsigned code, std::string state, std::string text, const std::string& address);

  unsigned code() const { return code_; }
  /// May quote a row or the job's SQL.
  const std::string& text() const { return text_; }
  /// If one row's data caused it, the reason, with no data in it.
  std::optional<std::string> row_fault() const;
  /// Whether, as a warning, it means that the row was left out and not that it was changed.
  bool refuses_whole_row() const;
  bool is_denial() const;
  bool is_syntax_error() const;

 private:
  unsigned code_;
  std::string state_;
  std::string text_;
};

bool is_duplicate(unsigned code);

}  // namespace sluice::mysql
