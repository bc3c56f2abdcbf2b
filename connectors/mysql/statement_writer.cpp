#include "connectors/mysql/statement_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "records/text.hpp"

namespace sluice::mysql {
namespace {

// Larger statements fall out of the server's caches while it parses them.
constexpr size_t statement_bytes = 24 << 10;
constexpr size_t packet_bytes = 256 << 10;
constexpr size_t protocol_margin = 16;

}  // namespace

/// One batch on its way through. Positions count within `rows_`.
class StatementWriter::Pass {
 public:
  Pass(StatementWriter& writer, const WritePlan& plan, const RowText& text, Rows rows, Tally& tally)
      : writer_(writer),
        session_(writer.session_),
        packet_(writer.packet_),
        plan_(plan),
        text_(text),
        rows_(rows),
        tally_(tally),
        first_mark_(std::exchange(writer.next_mark_, writer.next_mark_ + rows.size())),
        single_rows_(plan.single_rows) {}

  size_t run() {
    while (next_ < rows_.size()) {
      throw_if_stopped(writer_.stop_);
      if (!compose_packet()) {
        if (restart_in_single_rows()) continue;
        tally_.reject({rows_[next_], "", "the row is larger than the server's max_allowed_packet"});
        pass_fault();
        continue;
      }
      try {
        send_packet();
      } catch (const ServerError& error) {
        if (!error.row_fault()) throw;
        recover(error);
      }
    }
    writer_.rows_between_faults_ =
        std::max(writer_.rows_between_faults_, static_cast<double>(next_ - last_fault_));
    return faults_;
  }

 private:
  bool marks_rows() const { return plan_.undo == Undo::Nothing && !single_rows_; }

  /// Where a statement that starts at `first` ends at the latest.
  size_t statement_end(size_t first) const {
    if (single_rows_) return first + 1;
    // Halves of what is left of a failed statement, down to the bad row itself.
    if (first < suspect_end_) return first + std::max<size_t>(1, (suspect_end_ - first) / 2);
    // A failure costs about a statement's rows, and a statement about four rows.
    const auto rows = static_cast<size_t>(2 * std::sqrt(writer_.rows_between_faults_));
    return std::min(rows_.size(), first + (writer_.rows_between_faults_ < 4 ? 1 : rows));
  }

  /// False if the next row fits in no packet.
  bool compose_packet() {
    const size_t limit = plan_.max_packet - protocol_margin - plan_.tail.size();
    // What follows a failure in a packet is sent in vain.
    const size_t horizon =
        next_ < suspect_end_
            ? suspect_end_
            : std::min(rows_.size(),
                       next_ + 1 + static_cast<size_t>(writer_.rows_between_faults_ * 2));
    packet_.clear();
    ends_.clear();
    for (size_t row = next_; row < horizon && packet_.size() < packet_bytes;) {
      const size_t start = packet_.size();
      const size_t first = row;
      packet_ += plan_.head;
      for (const size_t end = statement_end(first);
           row < end && (row == first || packet_.size() - start < statement_bytes); ++row) {
        const size_t before = packet_.size();
        text_.append_tuple(packet_, rows_[row],
                           marks_rows() ? std::optional(first_mark_ + row) : std::nullopt);
        if (packet_.size() > limit) {
          packet_.resize(row == first ? start : before);
          break;
        }
        packet_ += ',';
      }
      if (row == first) break;
      packet_.pop_back();
      packet_.append(plan_.tail).push_back(';');
      ends_.push_back(row);
      // A proxy may not take several statements at once.
      if (plan_.undo == Undo::Transaction) break;
    }
    return !ends_.empty();
  }

  /// On failure, `next_` and `failed_end_` bound the statement that failed.
  void send_packet() {
    MYSQL* handle = session_.handle();
    for (const size_t end : ends_) {
      failed_end_ = end;
      const bool first = end == ends_.front();
      if ((first ? mysql_real_query(handle, packet_.data(), packet_.size() - 1)
                 : mysql_next_result(handle)) != 0)
        session_.fail();
      tally_.written += static_cast<int64_t>(end - std::exchange(next_, end));
    }
  }

  /// Behind a proxy, the first bad row undoes the batch, which then goes a row at a time.
  bool restart_in_single_rows() {
    if (plan_.undo != Undo::Transaction || single_rows_) return false;
    session_.run("ROLLBACK");
    tally_.written = tally_.skipped = 0;
    next_ = 0;
    single_rows_ = true;
    return true;
  }

  void recover(const ServerError& error) {
    if (restart_in_single_rows()) return;
    if (failed_end_ - next_ > 1 && !skip_to_marked_row()) {
      suspect_end_ = failed_end_;
      return;
    }
    settle_refused(plan_, rows_[next_], error, tally_);
    pass_fault();
  }

  /// Where nothing is undone, counts the rows that stayed. False if the statement never started.
  bool skip_to_marked_row() {
    if (!marks_rows()) return false;
    const auto mark =
        parse_number<uint64_t>(session_.run("SELECT @sluice_row").at(0).at(0).value_or(""))
            .value_or(0);
    if (mark < first_mark_ + next_) return false;
    tally_.written += static_cast<int64_t>(mark - first_mark_ - next_);
    next_ = mark - first_mark_;
    return true;
  }

  void pass_fault() {
    ++next_;
    ++faults_;
    suspect_end_ = 0;
    const auto gap =
        static_cast<double>(next_ - std::min(next_, std::exchange(last_fault_, next_)));
    // A running mean, which a first fault replaces at once.
    writer_.rows_between_faults_ =
        gap + (0.8 * (std::min(writer_.rows_between_faults_, 20 * (gap + 50)) - gap));
  }

  StatementWriter& writer_;
  RowSession& session_;
  std::string& packet_;
  const WritePlan& plan_;
  const RowText& text_;
  Rows rows_;
  Tally& tally_;
  uint64_t first_mark_;
  bool single_rows_;
  std::vector<size_t> ends_;  ///< Of the packet's statements.
  size_t next_ = 0;
  size_t failed_end_ = 0;
  size_t suspect_end_ = 0;  ///< A row between `next_` and here is bad.
  size_t last_fault_ = 0;
  size_t faults_ = 0;
};

size_t StatementWriter::write(const WritePlan& plan, const RowText& text, Rows rows, Tally& tally) {
  return Pass(*this, plan, text, rows, tally).run();
}

}  // namespace sluice::mysql
