// The actors that call connectors. Each lets go of them in `on_exit`, on its own thread, since
// closing a connection may block too.

#include <caf/actor_system.hpp>
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>

#include "actors/life_cycle.hpp"
#include "actors/protocols.hpp"

namespace sluice {
namespace {

class Steward : public StewardActor::base {
 public:
  Steward(caf::actor_config& config, RunPtr run, JobActor job)
      : StewardActor::base(config), run_(std::move(run)), job_(std::move(job)) {}

  behavior_type make_behavior() override {
    return {[this](Step step) {
      const Context context{
          run_->stop.get_token(),
          [job = job_](std::string text) { caf::anon_send(job, Warning{std::move(text)}); },
          /*rows_only=*/run_->options.purpose == Purpose::Verify};
      send(job_, StepDone{attempt([&] { perform(step, *run_, context); })});
    }};
  }

  void on_exit() override {
    run_.reset();
    job_ = nullptr;
  }

 private:
  RunPtr run_;
  JobActor job_;
};

class Reader : public ReaderActor::base {
 public:
  Reader(caf::actor_config& config, RunPtr run, TaskGroupActor group, size_t index)
      : ReaderActor::base(config), run_(std::move(run)), group_(std::move(group)), index_(index) {}

  behavior_type make_behavior() override {
    return {[this](const Read& read) {
      Sent sent{.reader = index_, .task_done = true, .unused_credit = read.credit};
      const auto failure = attempt([&] { send_batch(read, sent); });
      if (failure) sent.failure = failure->at("reading " + run_->plan.tasks[read.task].label);
      send(group_, std::move(sent));
    }};
  }

  void on_exit() override {
    source_.reset();
    run_.reset();
    group_ = nullptr;
  }

 private:
  void send_batch(const Read& read, Sent& sent) {
    const std::stop_token stop = run_->stop.get_token();
    const auto started = Throttle::Clock::now();
    throw_if_stopped(stop);
    if (!builder_) open(read.task);
    const bool more = source_->read(*builder_);
    run_->throttle.admit(builder_->rows(), builder_->bytes(), started, stop);
    span_ = {read.task, span_.first_row + span_.rows, static_cast<int64_t>(builder_->rows())};
    if (span_.rows > 0) {
      const auto bytes = static_cast<int64_t>(builder_->bytes());
      send(read.writer, Records{builder_->finish(), span_, bytes});
      sent.unused_credit.reset();
    }
    sent.task_done = !more;
    if (!more) builder_.reset();
  }

  void open(size_t index) {
    const Task& task = run_->plan.tasks[index];
    if (!source_) source_ = run_->job.source->reader();
    source_->open(task, {});
    builder_.emplace(run_->plan.datasets[task.dataset].columns, run_->plan.batch);
    span_ = {};
  }

  RunPtr run_;
  TaskGroupActor group_;
  size_t index_;
  std::unique_ptr<SourceReader> source_;
  std::optional<BatchBuilder> builder_;  ///< While a task is open.
  Span span_;
};

class Writer : public WriterActor::base {
 public:
  Writer(caf::actor_config& config, RunPtr run, TaskGroupActor group, size_t index)
      : WriterActor::base(config),
        run_(std::move(run)),
        group_(std::move(group)),
        index_(index),
        writer_(*run_) {}

  behavior_type make_behavior() override {
    return {[this](const Records& records) {
      send(group_, Settled{index_, writer_->settle(records)});
    }};
  }

  void on_exit() override {
    writer_.reset();
    run_.reset();
    group_ = nullptr;
  }

 private:
  RunPtr run_;
  TaskGroupActor group_;
  size_t index_;
  std::optional<BatchWriter> writer_;
};

}  // namespace

StewardActor spawn_steward(caf::actor_system& system, RunPtr run, JobActor job) {
  return system.spawn<Steward, caf::detached>(std::move(run), std::move(job));
}

ReaderActor spawn_reader(caf::actor_system& system, RunPtr run, TaskGroupActor group,
                         size_t index) {
  return system.spawn<Reader, caf::detached>(std::move(run), std::move(group), index);
}

WriterActor spawn_writer(caf::actor_system& system, RunPtr run, TaskGroupActor group,
                         size_t index) {
  return system.spawn<Writer, caf::detached>(std::move(run), std::move(group), index);
}

}  // namespace sluice
