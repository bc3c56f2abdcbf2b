#include "actors/batch_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sluice {
namespace {

constexpr int most_attempts = 10;

}  // namespace

/// One transaction for one batch.
class BatchWriter::Attempt {
 public:
  Attempt(SharedRun& run, SinkWriter& sink, const Records& records, const ConvertedBatch& converted)
      : run_(run),
        sink_(sink),
        records_(records),
        converted_(converted),
        task_(run.plan.tasks[records.span.task]),
        adjusted_(converted.adjusted) {
    tally_.reject = [this](const Rejection& rejection) { reject(rejection); };
  }

  /// Nothing if the batch was undone and may be tried again.
  std::optional<Settlement> run(bool is_last) {
    const Load& load = run_.plan.loads[task_.dataset];
    TableGate& gate = run_.gates.at(load.location.name);
    const TableGate::Pass pass = gate.enter();
    auto failure = attempt([&] { write_and_commit(); });
    if (!failure) return settlement(counts(), std::nullopt);

    const auto stuck = attempt([&] { sink_.roll_back(); });
    const bool undone = !stuck && (!tally_.permanent || tally_.written + tally_.skipped == 0);
    if (failure->fault() == Fault::Contention && undone && !is_last) {
      gate.note_contention();
      run_.budget.refund(dirty_.size());
      return std::nullopt;
    }
    if (failure->fault() == Fault::Contention && is_last)
      failure = failure->at(fmt::format("after {} attempts", most_attempts));
    if (stuck && stuck->fault() != Fault::Cancelled)
      failure = Error(Fault::Failed, fmt::format("{} ({})", failure->what(), stuck->what()),
                      failure->detail());
    if (!over_limit_) failure = failure->at("writing to " + load.target);

    // What stays in the target counts, and so do the rows that ended the job.
    if (!tally_.permanent) tally_.written = tally_.skipped = 0;
    if ((!tally_.permanent && !run_.budget.exhausted()) || attempt([&] { keep_dirty(); }))
      dirty_.clear();
    return settlement(
        {.written = tally_.written, .skipped = tally_.skipped, .dirty = std::ssize(dirty_)},
        failure);
  }

 private:
  void write_and_commit() {
    throw_if_stopped(run_.stop.get_token());
    for (const Rejection& rejection : converted_.rejections) reject(rejection);
    sink_.write(task_.dataset, converted_.batch, converted_.clean, tally_);
    if (counts().read() != records_.span.rows) {
      throw Error(Fault::Failed, fmt::format("the connector accounted for {} of a batch's {} rows",
                                             counts().read(), records_.span.rows));
    }
    keep_dirty();
    throw_if_stopped(run_.stop.get_token());
    within("at commit", [&] { sink_.commit(records_.span, counts()); });
  }

  void reject(const Rejection& rejection) {
    if (source_.empty()) {
      source_ = records_.batch.arrays();
      for (const Column& column : run_.plan.datasets[task_.dataset].columns)
        names_->push_back(column.name);
    }
    DirtyRow& row = dirty_.emplace_back(
        DirtyRow{task_.label, records_.span.first_row + rejection.row + 1, rejection.column,
                 rejection.reason, run_.job.secrets.hide(rejection.detail)});
    for (const Array& column : source_) row.values.push_back(OwnedValue::of(column[rejection.row]));
    row.dataset = task_.dataset;
    row.attempt = records_.span.attempt;
    row.names = names_;
    adjusted_[rejection.row] = false;
    over_limit_ = true;
    run_.budget.charge(row);
    over_limit_ = false;
  }

  void keep_dirty() {
    std::ranges::sort(dirty_, {}, &DirtyRow::row);
    if (!dirty_.empty())
      within("keeping dirty rows",
             [&] { run_.options.observer->keep_dirty(records_.span, dirty_); });
  }

  Counts counts() const {
    return {.written = tally_.written,
            .skipped = tally_.skipped,
            .dirty = std::ssize(dirty_),
            .adjusted = std::count(adjusted_.begin(), adjusted_.end(), true),
            .bytes = records_.bytes};
  }

  Settlement settlement(const Counts& counts, std::optional<Error> failure) const {
    Settlement settled{counts, {}, std::move(failure)};
    // A negative limit becomes the largest size.
    const size_t noted =
        std::min(dirty_.size(), static_cast<size_t>(run_.job.settings.dirty_rows_logged));
    for (const DirtyRow& row : std::span(dirty_).first(over_limit_ ? 0 : noted)) {
      settled.dirty_notes.push_back(
          fmt::format("dirty {}: {}", describe_fault(row), describe_values(row)));
    }
    return settled;
  }

  SharedRun& run_;
  SinkWriter& sink_;
  const Records& records_;
  const ConvertedBatch& converted_;
  const Task& task_;
  std::vector<bool> adjusted_;
  std::vector<Array> source_;
  std::shared_ptr<std::vector<std::string>> names_ = std::make_shared<std::vector<std::string>>();
  Tally tally_;
  std::vector<DirtyRow> dirty_;
  bool over_limit_ = false;
};

Settlement BatchWriter::settle(const Records& records) {
  std::optional<Settlement> settled;
  const auto failure = attempt([&] {
    if (!sink_) sink_ = run_.job.sink->writer();
    const size_t dataset = run_.plan.tasks[records.span.task].dataset;
    const ConvertedBatch converted = run_.plan.conversions[dataset].apply(records.batch);
    for (int tries = 1;
         !(settled = Attempt(run_, *sink_, records, converted).run(tries == most_attempts));
         ++tries) {
      sleep_unless_stopped(run_.stop.get_token(), int64_t{5} << tries);
    }
  });
  return settled ? std::move(*settled) : Settlement{.failure = failure};
}

}  // namespace sluice
