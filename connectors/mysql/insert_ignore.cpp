#include "connectors/mysql/insert_ignore.hpp"

#include <algorithm>

#include "records/text.hpp"

namespace sluice::mysql {
namespace {

/// How many of a statement's `rows` went in, if all the others are duplicates.
std::optional<size_t> run_checked(RowSession& session, const std::string& statement, size_t rows) {
  try {
    session.run(statement);
  } catch (const ServerError& error) {
    if (error.row_fault()) return std::nullopt;
    throw;
  }
  const size_t written = mysql_affected_rows(session.handle());
  if (mysql_warning_count(session.handle()) != rows - written) return std::nullopt;
  size_t duplicates = 0;
  if (written < rows) {
    session.for_each_row("SHOW WARNINGS", [&](std::span<char* const> warning) {
      if (is_duplicate(parse_number<unsigned>(warning[1]).value_or(0))) ++duplicates;
    });
  }
  return written + duplicates == rows ? std::optional(written) : std::nullopt;
}

}  // namespace

bool insert_ignoring_duplicates(RowSession& session, const WritePlan& plan, const RowText& text,
                                Rows rows, Tally& tally) {
  constexpr size_t statement_bytes = 64 << 10;
  const size_t most_rows = std::max<size_t>(1, session.warning_capacity());
  size_t written = 0;
  std::string statement;
  for (size_t next = 0; next < rows.size();) {
    const size_t first = next;
    statement = plan.ignoring_head;
    do {
      text.append_tuple(statement, rows[next++], std::nullopt);
      statement += ',';
    } while (next < std::min(rows.size(), first + most_rows) && statement.size() < statement_bytes);
    statement.pop_back();
    const auto went_in = statement.size() < plan.max_packet / 2
                             ? run_checked(session, statement, next - first)
                             : std::nullopt;
    if (!went_in) {
      session.run("ROLLBACK");
      return false;
    }
    written += *went_in;
  }
  tally.written = static_cast<int64_t>(written);
  tally.skipped = static_cast<int64_t>(rows.size() - written);
  return true;
}

}  // namespace sluice::mysql
