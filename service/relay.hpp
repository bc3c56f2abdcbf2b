#pragma once

#include <memory>
#include <stop_token>
#include <thread>

#include "service/context.hpp"
#include "service/kafka/producer.hpp"

namespace sluice {

/// Sends the outbox to Kafka, removing a notice only when the broker has it.
/// Its destruction waits a moment for what is left; the rest goes when a service next starts.
class Relay {
 public:
  explicit Relay(ServiceContext& context);

 private:
  void run(const std::stop_token& stop);
  /// Whether there was anything to send, and the broker has answered.
  bool send_batch(const std::stop_token& stop);

  ServiceContext& context_;
  std::unique_ptr<kafka::Producer> producer_;
  std::jthread thread_;
};

}  // namespace sluice
