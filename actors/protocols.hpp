#pragma once

#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/typed_actor.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "actors/batch_writer.hpp"
#include "actors/shared_run.hpp"

// Every message between a run's actors.
//
//   Job ──Step──▶ Steward                 the life cycle's blocking steps
//    ▲ WantTask, Traffic
//    ▼ Assign, Halt
//   TaskGroup ──Read──▶ Reader ──Records──▶ Writer
//    ▲                    │ Sent              │ Settled, which is also a credit
//    └────────────────────┴───────────────────┘
//
// A Writer starts with `credits_per_writer` credits, and earns one back for each batch that it
// settles. The TaskGroup holds them, and a Reader reads only against one. So a mailbox holds a
// bounded number of bytes, and a slow target stalls the read.

namespace sluice {

using WriterActor = caf::typed_actor<
    /// Write one batch, and answer the TaskGroup with `Settled`.
    caf::reacts_to<Records>>;

struct Read {
  size_t task = 0;
  WriterActor writer;
  size_t credit = 0;  ///< Which of the group's Writers that is.
};

using ReaderActor = caf::typed_actor<
    /// Send the task's next batch to the Writer, and answer the TaskGroup with `Sent`.
    caf::reacts_to<Read>>;

struct Assign {
  std::optional<size_t> task;  ///< Nothing when none is left.
};
struct Sent {
  size_t reader = 0;
  bool task_done = false;
  std::optional<size_t> unused_credit;  ///< No batch was sent against it.
  std::optional<Error> failure;
};
struct Settled {
  size_t writer = 0;
  Settlement settlement;
};
struct Halt {};
struct Warning {
  std::string text;
};

using TaskGroupActor = caf::typed_actor<
    /// The answer to one `WantTask`.
    caf::reacts_to<Assign>, caf::reacts_to<Sent>, caf::reacts_to<Settled>,
    /// For the Job.
    caf::reacts_to<Warning>,
    /// Start nothing more, and end once the Readers and Writers have answered.
    caf::reacts_to<Halt>>;

using StewardActor = caf::typed_actor<
    /// Perform the step, and answer the Job with `StepDone`.
    caf::reacts_to<Step>>;

struct StepDone {
  std::optional<Error> failure;
};
struct WantTask {
  TaskGroupActor group;
};
/// What changed in a TaskGroup since its last report.
struct Traffic {
  Settlement settlement;
  int64_t queued_batches = 0;
  double reader_wait_seconds = 0;
  double writer_wait_seconds = 0;
};
struct Cancel {};
struct Tick {};
struct TryAgain {};

using JobActor =
    caf::typed_actor<caf::reacts_to<StepDone>,
                     /// A Reader is free.
                     caf::reacts_to<WantTask>, caf::reacts_to<Traffic>, caf::reacts_to<Warning>,
                     /// From `Run::cancel`.
                     caf::reacts_to<Cancel>,
                     /// From itself: begin the next attempt.
                     caf::reacts_to<TryAgain>,
                     /// From itself: report progress, and give up on actors that do not stop.
                     caf::reacts_to<Tick>>;

using RunPtr = std::shared_ptr<SharedRun>;

/// `finished` is called once, after the observer's `on_finish`.
JobActor spawn_job(caf::actor_system& system, RunPtr run,
                   std::function<void(const Report&)> finished);
TaskGroupActor spawn_task_group(caf::actor_system& system, RunPtr run, JobActor job, Crew crew);

// These block on I/O, so each has a thread of its own.
StewardActor spawn_steward(caf::actor_system& system, RunPtr run, JobActor job);
ReaderActor spawn_reader(caf::actor_system& system, RunPtr run, TaskGroupActor group, size_t index);
WriterActor spawn_writer(caf::actor_system& system, RunPtr run, TaskGroupActor group, size_t index);

}  // namespace sluice

// Messages never leave the process, so none needs serialising.
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::Assign)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::Cancel)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::Halt)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::Read)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::Records)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::Sent)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::Settled)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::Step)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::StepDone)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::Tick)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::Traffic)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::TryAgain)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::WantTask)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(sluice::Warning)
