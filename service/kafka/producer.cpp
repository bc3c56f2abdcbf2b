#include "service/kafka/producer.hpp"

#include <utility>

#include "service/kafka/owned.hpp"

namespace sluice::kafka {

Producer::Producer(const KafkaSettings& settings, Retries retries)
    : Client(Role::Producer, settings,
             {{"acks", "all"},
              {"enable.idempotence", retries == Retries::Deduplicated ? "true" : "false"},
              {"message.timeout.ms", "0"},
              // Above the largest job, so that the broker's own limit decides.
              {"message.max.bytes", "2000000"},
              {"partitioner", "murmur2_random"},
              {"linger.ms", "1"}},
             add_callbacks) {}

void Producer::add_callbacks(rd_kafka_conf_s* conf) {
  rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* sent, void*) {
    Delivery& delivery = *static_cast<Delivery*>(sent->_private);
    if (sent->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      delivery.error = rd_kafka_err2str(sent->err);
    } else {
      delivery.position = {rd_kafka_topic_name(sent->rkt), sent->partition, sent->offset};
    }
  });
}

void Producer::send(const std::string& topic, std::string_view key, std::string_view body) {
  Delivery& delivery = deliveries_.emplace_back();
  const auto code = rd_kafka_producev(handle(), RD_KAFKA_V_TOPIC(topic.c_str()),
                                      RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                                      RD_KAFKA_V_KEY(key.data(), key.size()),
                                      RD_KAFKA_V_VALUE(const_cast<char*>(body.data()), body.size()),
                                      RD_KAFKA_V_OPAQUE(&delivery), RD_KAFKA_V_END);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) delivery.error = rd_kafka_err2str(code);
}

std::optional<std::deque<Producer::Delivery>> Producer::await(std::chrono::milliseconds patience) {
  if (rd_kafka_flush(handle(), static_cast<int>(patience.count())) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return std::nullopt;
  }
  return std::exchange(deliveries_, {});
}

}  // namespace sluice::kafka
