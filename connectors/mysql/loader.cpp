#include "connectors/mysql/loader.hpp"

#include <mysqld_error.h>

#include <algorithm>
#include <utility>

#include "connectors/mysql/statement_writer.hpp"

namespace sluice::mysql {
namespace {

constexpr unsigned local_files_disabled = 3948;  // MySQL's own code.

class Loader : public sql::Loader {
 public:
  Loader(const Endpoint& endpoint, const std::stop_token& stop, bool proxied)
      : session_(endpoint, stop), statements_(session_, stop) {
    if (proxied) {
      session_.query(drds_transaction_policy);
    } else if (mysql_set_server_option(session_.handle(), MYSQL_OPTION_MULTI_STATEMENTS_ON) != 0) {
      session_.fail();
    }
    // A slow source may leave a Writer idle for long.
    session_.query("SET wait_timeout = 172800");
  }

  void write(const sql::WritePlan& general, const Batch& batch, Rows rows, Tally& tally) override {
    const auto& plan = static_cast<const WritePlan&>(general);
    if (set_up_ != plan.set_up) session_.query(set_up_ = plan.set_up);
    tally.permanent = plan.undo == Undo::Nothing;
    // What cannot be undone is not cut short, so that its count is known.
    std::optional<Interruption> interruption;
    if (!tally.permanent) interruption.emplace(session_, session_.socket());

    const RowText text(plan, batch);
    if (!plan.load_data.empty() && batches_before_bulk_ == 0 && !rows.empty()) {
      if (load(plan, text, rows)) {
        tally.written = std::ssize(rows);
        pause_ = 1;
        return;
      }
      session_.run("ROLLBACK");
      // A table that refuses one load, say for the keys that it already has, refuses the next too.
      batches_before_bulk_ = std::exchange(pause_, pause_ * 2);
    }
    const size_t faults = statements_.write(plan, text, rows, tally);
    if (faults == 0 && batches_before_bulk_ > 0) --batches_before_bulk_;
  }

  void commit() override { session_.run("COMMIT"); }

  void roll_back() override {
    try {
      session_.run("ROLLBACK");
    } catch (const Error&) {
      return;  // The server rolls back a connection that is lost.
    }
    if (mysql_warning_count(session_.handle()) > 0) {
      throw Error(Fault::Failed,
                  "a trigger or view wrote to a table that cannot roll back, so the batch is not "
                  "tried again");
    }
  }

 private:
  /// True only if every row went in with no warning: `LOAD DATA LOCAL` turns errors into warnings.
  bool load(const WritePlan& plan, const RowText& text, Rows rows) {
    constexpr size_t staged_bytes = 32 << 10;
    size_t next = 0;
    size_t sent = 0;
    bool oversized = false;
    staged_.clear();
    const auto feed = [&](std::span<char> buffer) {
      if (sent == staged_.size()) {
        staged_.clear();
        sent = 0;
        while (next < rows.size() && staged_.size() < staged_bytes)
          text.append_line(staged_, rows[next++]);
        // The strict path alone judges a row near the packet limit, so both paths take the same
        // rows.
        oversized = oversized || staged_.size() > plan.max_packet / 2;
      }
      const size_t count = oversized ? 0 : staged_.copy(buffer.data(), buffer.size(), sent);
      sent += count;
      return count;
    };
    try {
      session_.load(plan.load_data, feed);
    } catch (const ServerError& error) {
      const bool disabled = error.code() == local_files_disabled ||
                            error.code() == ER_NOT_ALLOWED_COMMAND ||
                            error.code() == ER_LOAD_INFILE_CAPABILITY_DISABLED;
      if (disabled || error.row_fault()) return false;
      throw;
    }
    // REPLACE counts a replaced row twice.
    const uint64_t affected = mysql_affected_rows(session_.handle());
    const bool all_in =
        plan.mode == sql::WriteMode::Replace ? affected >= rows.size() : affected == rows.size();
    return !oversized && all_in && mysql_warning_count(session_.handle()) == 0;
  }

  RowSession session_;
  StatementWriter statements_;
  std::string set_up_;
  std::string staged_;
  size_t batches_before_bulk_ = 0;
  size_t pause_ = 1;
};

}  // namespace

std::unique_ptr<sql::Loader> make_loader(const Endpoint& endpoint, const std::stop_token& stop,
                                         bool proxied) {
  return std::make_unique<Loader>(endpoint, stop, proxied);
}

}  // namespace sluice::mysql
