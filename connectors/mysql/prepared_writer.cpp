#include "connectors/mysql/prepared_writer.hpp"

#include <algorithm>
#include <utility>

#include "records/text.hpp"

namespace sluice::mysql {
namespace {

// More fall out of the server's caches.
constexpr size_t parameters_per_statement = 2000;

}  // namespace

/// False if the server will not prepare it, as when it has too many prepared statements.
bool PreparedWriter::prepare(const WritePlan& plan, size_t columns, size_t rows) {
  if (std::exchange(plan_, &plan) == &plan) return statement_ != nullptr;
  statement_.reset();
  const std::string tuple = '(' + join(std::vector<std::string>(columns, "?"), ",") + ')';
  try {
    statement_ =
        session_.prepare(plan.head + join(std::vector<std::string>(rows, tuple), ",") + plan.tail);
  } catch (const ServerError& error) {
    if (error.is_passing()) throw;
    return false;
  }
  binds_.resize(columns * rows);
  parameters_.resize(binds_.size());
  return true;
}

size_t PreparedWriter::write(const WritePlan& plan, const RowText& text, Rows rows) {
  const size_t columns = plan.quirks.size();
  const size_t per_statement = std::max<size_t>(1, parameters_per_statement / columns);
  if (rows.size() < 4 * per_statement || !prepare(plan, columns, per_statement)) return 0;
  size_t done = 0;
  for (; done + per_statement <= rows.size(); done += per_statement) {
    size_t bytes = 0;
    for (size_t at = 0; at < binds_.size(); ++at) {
      binds_[at] = text.bind(rows[done + (at / columns)], at % columns, parameters_[at]);
      bytes += binds_[at].buffer_length;
    }
    if (bytes > std::min<size_t>(plan.max_packet / 4, 1 << 20)) break;
    try {
      if (mysql_stmt_bind_param(statement_.get(), binds_.data()) != 0 ||
          mysql_stmt_execute(statement_.get()) != 0)
        session_.fail(statement_);
    } catch (const ServerError& error) {
      if (!error.row_fault()) throw;
      break;
    }
  }
  return done;
}

}  // namespace sluice::mysql
