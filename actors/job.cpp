#include <algorithm>
#include <caf/actor_system.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <chrono>

#include "actors/life_cycle.hpp"
#include "actors/protocols.hpp"

namespace sluice {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds tick_interval{250};
// How long actors that are stuck on a silent server may hold up the report.
constexpr milliseconds patience_after_cancel{1400};
constexpr milliseconds patience_after_failure{30'000};

/// Owns the life cycle and the counts. It never blocks, so it always hears a cancel.
class Job : public JobActor::base {
 public:
  Job(caf::actor_config& config, RunPtr run, std::function<void(const Report&)> finished)
      : JobActor::base(config), run_(std::move(run)), finished_(std::move(finished)) {}

  behavior_type make_behavior() override {
    set_down_handler([this](const caf::down_msg& /*down*/) {
      if (++groups_ended_ == groups_.size()) end_transfer();
    });
    failure_ = attempt([&] { steward_ = spawn_steward(system(), run_, this); });
    if (failure_) {
      finish();
    } else {
      delayed_send(this, tick_interval, Tick{});
      begin(run_->options.dry_run ? Step::Init : Step::PreHandler);
    }
    return {
        [this](StepDone& done) { end_step(std::move(done.failure)); },
        [this](const WantTask& want) {
          const bool left = !failure_ && next_task_ < run_->plan.tasks.size();
          send(want.group, Assign{left ? std::optional(next_task_++) : std::nullopt});
        },
        [this](Traffic& traffic) { account(traffic); },
        [this](const Warning& warning) { observer().on_warning(hide(warning.text)); },
        [this](Cancel) {
          if (step_ <= Step::Verify) stop({Fault::Cancelled, "cancelled"}, patience_after_cancel);
        },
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

  void begin(Step step) {
    step_ = step;
    changed_ = changed_ || step == Step::Prepare;
    if (step == Step::Verify) run_->copied = progress_.counts;
    observer().on_step(step);
    if (step != Step::Schedule) {
      send(steward_, step);
      return;
    }
    for (const Crew& crew : run_->plan.crews)
      monitor(groups_.emplace_back(spawn_task_group(system(), run_, this, crew)));
  }

  void end_step(std::optional<Error> failure) {
    if (failure) stop(std::move(*failure), patience_after_failure);
    // A cancel that came too late to stop the last change does not undo it.
    if (step_ == Step::Post && !failure) failure_.reset();
    if (step_ == Step::Verify) verification_ = std::move(run_->verification);
    if (step_ == Step::Destroy) {
      finish();
      return;
    }
    if (step_ == Step::Split && !failure_) announce_plan();
    begin(failure_ ? Step::Destroy : next_step(step_, *run_));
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
    end_step(attempt([&] { run_->budget.judge(progress_.counts); }));
  }

  void account(Traffic& traffic) {
    progress_.counts += traffic.settlement.counts;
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
      stop(std::move(*traffic.settlement.failure), patience_after_failure);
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
                  .seconds = std::chrono::duration<double>(Clock::now() - started_).count(),
                  .verification = verification_};
    if (failure_) {
      const bool cancelled = failure_->fault() == Fault::Cancelled;
      report.status = cancelled ? Outcome::Cancelled : Outcome::Failed;
      report.error = hide(failure_->what());
      report.error_detail = hide(failure_->detail());
      report.refused = failure_->fault() == Fault::Invalid && !changed_;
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
  size_t groups_ended_ = 0;
  Step step_ = Step::PreHandler;
  size_t next_task_ = 0;
  Progress progress_;
  int64_t queued_batches_ = 0;
  int64_t dirty_rows_logged_ = 0;
  std::optional<Error> failure_;
  std::optional<Verification> verification_;
  bool changed_ = false;  ///< The target may no longer be as it was.
  bool abandoned_ = false;
};

}  // namespace

JobActor spawn_job(caf::actor_system& system, RunPtr run,
                   std::function<void(const Report&)> finished) {
  return system.spawn<Job>(std::move(run), std::move(finished));
}

}  // namespace sluice
