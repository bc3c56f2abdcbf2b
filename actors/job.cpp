#include <algorithm>
#include <caf/actor_system.hpp>
#include <chrono>
#include <utility>

#include "actors/actor_base.hpp"
#include "actors/life_cycle.hpp"
#include "actors/protocols.hpp"

namespace sluice {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds tick_interval{250};
// How long actors that are stuck on a silent server may hold up the report.
constexpr milliseconds patience_after_cancel{1400};
// A server that was never reached is more often misnamed than down.
constexpr int64_t attempts_at_first_contact = 3;

/// Owns the life cycle and the counts. It never blocks, so it always hears a cancel.
class Job : public ActorBase<JobActor> {
 public:
  Job(caf::actor_config& config, RunPtr run, std::function<void(const Report&)> finished)
      : ActorBase(config), run_(std::move(run)), finished_(std::move(finished)) {}

  behavior_type make_behavior() override {
    set_down_handler([this](const caf::down_msg& /*down*/) {
      if (--groups_running_ == 0) end_transfer();
    });
    delayed_send(this, tick_interval, Tick{});
    begin_attempt();
    return {
        [this](StepDone& done) { end_step(std::move(done.failure)); },
        [this](const WantTask& want) {
          while (next_task_ < run_->plan.tasks.size() && run_->plan.is_done(next_task_))
            ++next_task_;
          const bool left = !failure_ && next_task_ < run_->plan.tasks.size();
          send(want.group, Assign{left ? std::optional(next_task_++) : std::nullopt});
        },
        [this](Traffic& traffic) { account(traffic); },
        [this](const Warning& warning) { observer().on_warning(hide(warning.text)); },
        [this](Cancel) { cancel(); },
        [this](TryAgain) { try_again(); },
        [this](Tick) { tick(); },
    };
  }

  void on_exit() override {
    run_.reset();
    groups_.clear();
    steward_ = nullptr;
    finished_ = nullptr;
  }

 private:
  RunObserver& observer() const { return *run_->options.observer; }
  std::string hide(std::string text) const { return run_->job.secrets.hide(std::move(text)); }

  void begin_attempt() {
    failure_.reset();
    give_up_at_ = Clock::time_point::max();
    next_task_ = 0;
    groups_.clear();
    if (run_->carried) progress_.counts = *run_->carried;
    failure_ = attempt([&] { steward_ = spawn_steward(system(), run_, this); });
    failure_ ? finish() : begin(first_step(*run_));
  }

  void begin(Step step) {
    step_ = step;
    changed_ = changed_ || step == Step::Prepare;
    observer().on_step(step);
    if (step != Step::Schedule) {
      send(steward_, step);
    } else if (!run_->rows_left) {
      end_transfer();
    } else {
      for (const Crew& crew : run_->plan.crews)
        monitor(groups_.emplace_back(spawn_task_group(system(), run_, this, crew)));
      groups_running_ = groups_.size();
    }
  }

  void end_step(std::optional<Error> failure) {
    if (failure) stop(std::move(*failure), patience_after_failure());
    if (step_ == Step::Prepare && run_->carried) progress_.counts = *run_->carried;
    // A cancel that came too late to stop the last change does not undo it.
    if (step_ == Step::Post && !failure) failure_.reset();
    if (step_ == Step::Verify) verification_ = std::move(run_->verification);
    if (step_ == Step::Destroy) {
      if (!schedule_retry()) finish();
      return;
    }
    if (step_ == Step::Split && !failure_) announce_plan();
    begin(failure_ ? Step::Destroy : next_step(step_, *run_));
  }

  /// After a lost connection that no Reader or Writer could make good, the run resumes itself.
  bool schedule_retry() {
    if (!failure_ || !failure_->is_passing() || cancelled_) return false;
    if (progress_.counts.read() >
        std::exchange(furthest_, std::max(furthest_, progress_.counts.read())))
      failures_ = 0;
    const Retry& retry = run_->job.settings.retry;
    if (++failures_ >=
        (changed_ ? retry.attempts : std::min(retry.attempts, attempts_at_first_contact))) {
      failure_ = give_up(*failure_, failures_);
      return false;
    }
    observer().on_warning(hide(announce_retry(*failure_, retry.pause_after(failures_))));
    last_loss_ = failure_->what();
    give_up_at_ = Clock::time_point::max();
    pausing_ = true;
    delayed_send(this, milliseconds(retry.pause_after(failures_)), TryAgain{});
    return true;
  }

  void try_again() {
    pausing_ = false;
    send_exit(steward_, caf::exit_reason::user_shutdown);
    new_snapshots_ += run_->new_snapshots.exchange(0);
    failure_ = attempt([&] { run_ = run_->next_attempt(); });
    failure_ ? finish() : begin_attempt();
  }

  void cancel() {
    cancelled_ = true;
    if (pausing_) {
      finish();
    } else if (failure_ || step_ < Step::PostHandler) {
      stop({Fault::Cancelled, "cancelled"}, patience_after_cancel);
    }
  }

  milliseconds patience_after_failure() const {
    return std::max(patience_after_cancel,
                    milliseconds(run_->job.settings.retry.wait_milliseconds));
  }

  void announce_plan() {
    observer().on_plan(hide(describe(run_->plan)));
    progress_.expected_rows = 0;
    for (const Task& task : run_->plan.tasks) {
      if (!task.expected_rows) progress_.expected_rows.reset();
      if (progress_.expected_rows) *progress_.expected_rows += *task.expected_rows;
    }
  }

  void end_transfer() {
    if (failure_) {
      end_step(std::nullopt);
      return;
    }
    run_->copied = progress_.counts;
    send(steward_, Step::Schedule);
  }

  void account(Traffic& traffic) {
    progress_.counts += traffic.settlement.counts;
    progress_.moved += traffic.settlement.counts;
    queued_batches_ += traffic.queued_batches;
    progress_.queued_batches = std::max<int64_t>(0, queued_batches_);
    progress_.reader_wait_seconds += traffic.reader_wait_seconds;
    progress_.writer_wait_seconds += traffic.writer_wait_seconds;
    for (const std::string& note : traffic.settlement.dirty_notes) {
      if (dirty_rows_logged_ == run_->job.settings.dirty_rows_logged) break;
      ++dirty_rows_logged_;
      observer().on_warning(hide(note));
    }
    if (traffic.settlement.failure)
      stop(std::move(*traffic.settlement.failure), patience_after_failure());
    observer().on_progress(progress_);
  }

  /// The first reason stands: later ones are mostly its echoes.
  void stop(Error reason, milliseconds patience) {
    give_up_at_ = std::min(give_up_at_, Clock::now() + patience);
    if (failure_) return;
    failure_ = std::move(reason);
    run_->stop.request_stop();
    for (const TaskGroupActor& group : groups_) send(group, Halt{});
  }

  void tick() {
    if (failure_ && Clock::now() >= give_up_at_) {
      abandoned_ = changed_;
      finish();
      return;
    }
    observer().on_progress(progress_);
    delayed_send(this,
                 failure_ ? std::min<Clock::duration>(tick_interval, give_up_at_ - Clock::now())
                          : tick_interval,
                 Tick{});
  }

  void finish() {
    Report report{.run = run_->options.run,
                  .status = Outcome::Succeeded,
                  .counts = progress_.counts,
                  .seconds = std::chrono::duration<double>(Clock::now() - started_).count()};
    report.verification = verification_;
    report.resumes = run_->identity.attempt - 1 + new_snapshots_ + run_->new_snapshots;
    if (failure_) {
      const bool cancelled =
          failure_->fault() == Fault::Cancelled || (cancelled_ && failure_->is_passing());
      report.status = cancelled ? Outcome::Cancelled : Outcome::Failed;
      report.error = hide(failure_->what());
      report.error_detail = hide(failure_->detail());
      report.refused = failure_->fault() == Fault::Invalid && !changed_;
      if (!last_loss_.empty() && report.error.starts_with("cannot resume"))
        report.error = hide(last_loss_) + "; " + report.error;
      if (abandoned_)
        report.error +=
            " (a server has not answered, so the step or batch under way may yet take effect)";
      if (publishes_at_finish_ && progress_.counts.written > 0)
        report.error += " (no file was published)";
    }
    if (steward_) send_exit(steward_, caf::exit_reason::user_shutdown);
    observer().on_progress(progress_);
    observer().on_finish(report);
    finished_(report);
    quit();
  }

  RunPtr run_;
  std::function<void(const Report&)> finished_;
  bool publishes_at_finish_ = run_->job.sink->limits().publishes_at_finish;
  Clock::time_point started_ = Clock::now();
  Clock::time_point give_up_at_ = Clock::time_point::max();
  StewardActor steward_;
  std::vector<TaskGroupActor> groups_;
  size_t groups_running_ = 0;
  Step step_ = Step::PreHandler;
  size_t next_task_ = 0;
  Progress progress_;
  int64_t queued_batches_ = 0;
  int64_t dirty_rows_logged_ = 0;
  std::optional<Error> failure_;
  bool changed_ = !run_->options.journal.empty();  ///< The target may no longer be as it was.
  std::optional<Verification> verification_;
  bool cancelled_ = false;
  bool pausing_ = false;  ///< Between two attempts.
  int64_t failures_ = 0;  ///< Of attempts in a row that got no further than `furthest_` rows.
  int64_t furthest_ = 0;
  int64_t new_snapshots_ = 0;
  std::string last_loss_;
  bool abandoned_ = false;
};

}  // namespace

JobActor spawn_job(caf::actor_system& system, RunPtr run,
                   std::function<void(const Report&)> finished) {
  return system.spawn<Job>(std::move(run), std::move(finished));
}

}  // namespace sluice
