#include <algorithm>
#include <caf/actor_system.hpp>
#include <chrono>
#include <deque>
#include <utility>

#include "actors/actor_base.hpp"
#include "actors/protocols.hpp"

namespace sluice {
namespace {

using Clock = std::chrono::steady_clock;

/// Pulls tasks from the Job, pairs its Readers with its Writers' credits, and outlives them all.
class TaskGroup : public ActorBase<TaskGroupActor> {
 public:
  TaskGroup(caf::actor_config& config, RunPtr run, JobActor job, Crew crew)
      : ActorBase(config), run_(std::move(run)), job_(std::move(job)), crew_(crew) {}

  behavior_type make_behavior() override {
    set_down_handler([this](const caf::down_msg& /*down*/) { note_exit(); });
    if (auto failure = attempt([&] { hire(); })) fail(std::move(*failure));
    dispatch();
    return {
        [this](const Assign& assign) { handle([&] { start(assign.task); }); },
        [this](Sent& sent) { handle([&] { note_sent(sent); }); },
        [this](Settled& settled) { handle([&] { note_settled(settled); }); },
        [this](Warning& warning) { send(job_, std::move(warning)); },
        [this](Halt) { handle([&] { halted_ = true; }); },
    };
  }

  void on_exit() override {
    readers_.clear();
    writers_.clear();
    run_.reset();
    job_ = nullptr;
  }

 private:
  struct ReaderSlot {
    ReaderActor actor;
    size_t task = 0;
  };

  void hire() {
    for (int writer = 0; writer < crew_.writers; ++writer) {
      monitor(writers_.emplace_back(spawn_writer(system(), run_, this, writers_.size())));
      ++alive_;
    }
    for (size_t credit = 0; credit < writers_.size() * credits_per_writer; ++credit)
      credits_.push_back(credit % writers_.size());
    for (int reader = 0; reader < crew_.readers; ++reader) {
      monitor(readers_.emplace_back(ReaderSlot{spawn_reader(system(), run_, this, readers_.size())})
                  .actor);
      ++alive_;
      want_task(reader);
    }
  }

  template <class Change>
  void handle(Change change) {
    charge_waits();
    change();
    dispatch();
  }

  void want_task(size_t reader) {
    asking_.push_back(reader);
    send(job_, WantTask{this});
  }

  void start(std::optional<size_t> task) {
    const size_t reader = asking_.front();
    asking_.pop_front();
    if (!task) return;
    readers_[reader].task = *task;
    ready_.push_back(reader);
  }

  void note_sent(Sent& sent) {
    --reading_;
    if (sent.unused_credit) {
      credits_.push_front(*sent.unused_credit);
    } else {
      ++queued_;
      ++traffic_.queued_batches;
    }
    if (sent.failure) {
      fail(std::move(*sent.failure));
    } else if (sent.task_done) {
      want_task(sent.reader);
    } else {
      ready_.push_back(sent.reader);
    }
    report();
  }

  void note_settled(Settled& settled) {
    credits_.push_back(settled.writer);
    --queued_;
    --traffic_.queued_batches;
    halted_ = halted_ || settled.settlement.failure;
    traffic_.settlement = std::move(settled.settlement);
    report();
  }

  void note_exit() {
    if (!dismissed_) fail({Fault::Failed, "a Reader or Writer ended unexpectedly"});
    if (--alive_ == 0) quit();
  }

  void fail(Error error) {
    halted_ = true;
    traffic_.settlement.failure = std::move(error);
    report();
  }

  void report() { send(job_, std::exchange(traffic_, {})); }

  void charge_waits() {
    const auto now = Clock::now();
    const double seconds =
        std::chrono::duration<double>(now - std::exchange(last_change_, now)).count();
    traffic_.reader_wait_seconds += seconds * static_cast<double>(ready_.size());
    traffic_.writer_wait_seconds +=
        seconds * static_cast<double>(std::max<int64_t>(0, std::ssize(writers_) - queued_));
  }

  void dispatch() {
    for (; !halted_ && !ready_.empty() && !credits_.empty(); ++reading_) {
      const ReaderSlot& reader = readers_[ready_.front()];
      send(reader.actor, Read{reader.task, writers_[credits_.front()], credits_.front()});
      ready_.pop_front();
      credits_.pop_front();
    }
    const bool no_more = halted_ || (ready_.empty() && asking_.empty());
    if (!no_more || reading_ > 0 || queued_ > 0 || std::exchange(dismissed_, true)) return;
    for (const ReaderSlot& reader : readers_)
      send_exit(reader.actor, caf::exit_reason::user_shutdown);
    for (const WriterActor& writer : writers_) send_exit(writer, caf::exit_reason::user_shutdown);
    if (alive_ == 0) quit();
  }

  RunPtr run_;
  JobActor job_;
  Crew crew_;
  std::vector<ReaderSlot> readers_;
  std::vector<WriterActor> writers_;
  std::deque<size_t> asking_;   ///< Readers that wait for a task.
  std::deque<size_t> ready_;    ///< Readers that wait for a credit.
  std::deque<size_t> credits_;  ///< Each names a Writer.
  int reading_ = 0;
  int64_t queued_ = 0;  ///< Briefly negative when a Writer answers before its Reader.
  int alive_ = 0;
  bool halted_ = false;
  bool dismissed_ = false;
  Traffic traffic_;
  Clock::time_point last_change_ = Clock::now();
};

}  // namespace

TaskGroupActor spawn_task_group(caf::actor_system& system, RunPtr run, JobActor job, Crew crew) {
  return system.spawn<TaskGroup>(std::move(run), std::move(job), crew);
}

}  // namespace sluice
