#include "connectors/mysql/server_error.hpp"

#include <errmsg.h>
#include <fmt/format.h>
#include <mysqld_error.h>

#include <algorithm>

#include "records/text.hpp"

namespace sluice::mysql {
namespace {

// MySQL's own codes, which MariaDB's header lacks.
constexpr unsigned wrong_srid = 3643;
constexpr unsigned check_violated = 3819;
constexpr unsigned cannot_convert_string = 3854;
constexpr unsigned impossible_string_conversion = 3988;

bool among(unsigned code, std::initializer_list<unsigned> codes) {
  return std::ranges::count(codes, code) > 0;
}

bool denies(unsigned code) {
  return among(code, {ER_ACCESS_DENIED_ERROR, ER_DBACCESS_DENIED_ERROR, ER_TABLEACCESS_DENIED_ERROR,
                      ER_COLUMNACCESS_DENIED_ERROR, ER_SPECIFIC_ACCESS_DENIED_ERROR,
                      ER_ACCESS_DENIED_NO_PASSWORD_ERROR, ER_PROCACCESS_DENIED_ERROR});
}

bool is_disconnection(unsigned code, const std::string& text) {
  constexpr unsigned idle_too_long = 4031;
  // TLS has one code for a connection that broke and for a certificate that was refused.
  if (code == CR_SSL_CONNECTION_ERROR) {
    return std::ranges::any_of(
        std::initializer_list<std::string_view>{"eof", "reset", "pipe", "timed out", "success",
                                                "shutdown", "closed"},
        [lowered = lower(text)](auto word) { return lowered.find(word) != std::string::npos; });
  }
  return among(code,
               {CR_CONNECTION_ERROR, CR_CONN_HOST_ERROR, CR_UNKNOWN_HOST, CR_SERVER_GONE_ERROR,
                CR_SERVER_LOST, CR_SERVER_LOST_EXTENDED, CR_ERR_NET_READ, CR_ERR_NET_WRITE,
                ER_CON_COUNT_ERROR, ER_SERVER_SHUTDOWN, ER_ABORTING_CONNECTION, ER_NET_READ_ERROR,
                ER_NET_READ_INTERRUPTED, ER_NET_ERROR_ON_WRITE, ER_NET_WRITE_INTERRUPTED,
                ER_QUERY_INTERRUPTED, ER_CONNECTION_KILLED, idle_too_long});
}

Fault fault_of(unsigned code, const std::string& state, const std::string& text) {
  if (is_disconnection(code, text)) return Fault::Disconnected;
  if (among(code, {ER_LOCK_DEADLOCK, ER_LOCK_WAIT_TIMEOUT})) return Fault::Contention;
  const bool limited = among(code, {ER_TOO_MANY_USER_CONNECTIONS, ER_USER_LIMIT_REACHED});
  const bool misnamed = state.starts_with("42") ||
                        among(code, {ER_NO_DB_ERROR, ER_NON_UNIQ_ERROR, ER_INVALID_GROUP_FUNC_USE,
                                     ER_UNSUPPORTED_PS, ER_NON_INSERTABLE_TABLE});
  return misnamed && !denies(code) && !limited ? Fault::Invalid : Fault::Failed;
}

/// Whether the server's text for `code` holds only names.
bool quotes_nothing(unsigned code) {
  return (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR) || denies(code) ||
         among(code, {ER_BAD_DB_ERROR, ER_NO_DB_ERROR, ER_NO_SUCH_TABLE, ER_BAD_FIELD_ERROR,
                      ER_LOCK_DEADLOCK, ER_LOCK_WAIT_TIMEOUT, ER_CON_COUNT_ERROR,
                      ER_TOO_MANY_USER_CONNECTIONS, ER_USER_LIMIT_REACHED, ER_RECORD_FILE_FULL,
                      ER_SERVER_SHUTDOWN, ER_OPTION_PREVENTS_STATEMENT, ER_NO_DEFAULT_FOR_FIELD,
                      ER_QUERY_INTERRUPTED, ER_HOST_NOT_PRIVILEGED});
}

Error explain(unsigned code, const std::string& state, const std::string& text,
              const std::string& address) {
  const std::string lead = fmt::format("{} gave error {}", address, code);
  if (quotes_nothing(code)) return {fault_of(code, state, text), lead + ": " + text};
  return {fault_of(code, state, text), lead + (code == ER_PARSE_ERROR ? " (bad SQL syntax)" : ""),
          excerpt(text, 400)};
}

}  // namespace

ServerError::ServerError(unsigned code, std::string state, std::string text,
                         const std::string& address)
    : Error(explain(code, state, text, address)),
      code_(code),
      state_(std::move(state)),
      text_(std::move(text)) {}

std::optional<std::string> ServerError::row_fault() const {
  if (is_duplicate(code_)) return "duplicate key";
  switch (code_) {
    case ER_NON_UNIQ_ERROR: return std::nullopt;  // An ambiguous name, despite its SQLSTATE.
    case ER_BAD_NULL_ERROR: return "a NOT NULL column would be NULL";
    case ER_NO_REFERENCED_ROW_2:
    case ER_ROW_IS_REFERENCED_2: return "the row breaks a foreign key";
    case check_violated:
    case ER_CONSTRAINT_FAILED:
    case ER_VIEW_CHECK_FAILED: return "the row breaks a CHECK constraint";
    case ER_SIGNAL_EXCEPTION: return "a trigger refused the row";
    case ER_NO_PARTITION_FOR_GIVEN_VALUE: return "no partition takes the row";
    case ER_DATA_TOO_LONG: return "a value is too long for its column";
    case ER_TOO_BIG_ROWSIZE: return "the row is too large for the table";
    case ER_TRUNCATED_WRONG_VALUE_FOR_FIELD:
    case ER_INVALID_CHARACTER_STRING:
    case cannot_convert_string:
    case impossible_string_conversion:
      return "a value has a character or form that its column cannot hold";
    default: break;
  }
  if (state_.starts_with("22") || state_.starts_with("23") ||
      among(code_, {WARN_DATA_TRUNCATED, wrong_srid})) {
    return fmt::format("the server refused a value, with error {}", code_);
  }
  return std::nullopt;
}

bool ServerError::refuses_whole_row() const {
  return is_duplicate(code_) ||
         among(code_, {ER_NO_REFERENCED_ROW_2, check_violated, ER_CONSTRAINT_FAILED,
                       ER_NO_PARTITION_FOR_GIVEN_VALUE});
}

bool is_duplicate(unsigned code) {
  return among(code, {ER_DUP_ENTRY, ER_DUP_KEY, ER_DUP_ENTRY_WITH_KEY_NAME});
}
bool ServerError::is_denial() const { return denies(code_); }
bool ServerError::is_syntax_error() const { return code_ == ER_PARSE_ERROR; }

}  // namespace sluice::mysql
