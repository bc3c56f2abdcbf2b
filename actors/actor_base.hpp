#pragma once

#include <atomic>
#include <caf/typed_event_based_actor.hpp>

namespace sluice {

/// The base of an actor that speaks the protocol `Handle`.
///
/// CAF's mailbox orders a send before its handler, but inside a library that ThreadSanitizer cannot
/// see. Repeating that order here lets it check the actors without suppressing their code.
template <class Handle>
class ActorBase : public Handle::base {
 public:
  explicit ActorBase(caf::actor_config& config) : Handle::base(config) {}

  using Handle::base::consume;
  using Handle::base::enqueue;

  void enqueue(caf::mailbox_element_ptr message, caf::execution_unit* unit) override {
    handovers_.fetch_add(1, std::memory_order_release);
    Handle::base::enqueue(std::move(message), unit);
  }

  caf::invoke_message_result consume(caf::mailbox_element& message) override {
    handovers_.fetch_add(1, std::memory_order_acquire);
    const auto result = Handle::base::consume(message);
    handovers_.fetch_add(1, std::memory_order_release);
    return result;
  }

  void initialize() override {
    Handle::base::initialize();
    handovers_.fetch_add(1, std::memory_order_release);
  }

  caf::resumable::resume_result resume(caf::execution_unit* unit, size_t most_messages) override {
    handovers_.fetch_add(1, std::memory_order_acquire);
    return Handle::base::resume(unit, most_messages);
  }

 private:
  std::atomic<unsigned> handovers_ = 0;
};

}  // namespace sluice
