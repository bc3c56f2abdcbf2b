#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "service/kafka/client.hpp"

namespace sluice::kafka {

/// Sends records in order, retrying for as long as the brokers are away. For one thread at a time.
class Producer : public Client {
 public:
  enum class Retries {
    /// The broker drops a record that it has already. This needs a slower first handshake.
    Deduplicated,
    MayRepeat,
  };

  /// Either where a record went, or why it was refused.
  struct Delivery {
    std::optional<Position> position;
    std::string error;
  };

  Producer(const KafkaSettings& settings, Retries retries);

  void send(const std::string& topic, std::string_view key, std::string_view body);
  /// The fate of each record sent since the last answer, or nothing while any is still on its way.
  std::optional<std::deque<Delivery>> await(std::chrono::milliseconds patience);

 private:
  static void add_callbacks(rd_kafka_conf_s* conf);

  std::deque<Delivery> deliveries_;  ///< Records in flight point into it.
};

}  // namespace sluice::kafka
