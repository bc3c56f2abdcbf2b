#include "config/settings.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/file.hpp"
#include "records/error.hpp"

namespace sluice {
namespace {

TEST(Settings, TheSampleIsValid) {
  const Settings settings =
      Settings::parse(read_document(SLUICE_SOURCE_DIR "/config/sluice.example.json"), "sample");
  EXPECT_EQ(settings.time_zone, "Asia/Shanghai");
  EXPECT_EQ(settings.memory_bytes, size_t{1} << 30);
  EXPECT_EQ(settings.retention, std::chrono::days(30));
  EXPECT_EQ(settings.kafka.brokers, "kafka-1.example:9093,kafka-2.example:9093");
  EXPECT_EQ(settings.kafka.partitions, 6);
  EXPECT_EQ(settings.kafka.tls.value().ca_file, "/etc/sluice/kafka-ca.pem");
  EXPECT_EQ(settings.kafka.login.value().mechanism, "SCRAM-SHA-256");
}

TEST(Settings, AnEmptyTlsObjectTurnsTlsOn) {
  EXPECT_TRUE(Settings::parse(R"({"kafka": {"tls": {}}})", "s").kafka.tls);
  EXPECT_FALSE(Settings::parse("{}", "s").kafka.tls);
}

TEST(Settings, AMistakeNamesItsKey) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {R"({"kafka": {"tlss": {}}})", "did you mean `tls`"},
      {R"({"kafka": {"tls": false}})", "kafka.tls"},
      {R"({"kafka": {"tls": {"keyFile": "k"}}})", "both certificateFile and keyFile"},
      {R"({"kafka": {"sasl": {"mechanism": "GSSAPI", "username": "u"}}})", "one of PLAIN"},
      {R"({"kafka": {"sasl": {"mechanism": "PLAIN", "username": "u", "password": "p"}}})",
       "passwordFile"},
      {R"({"kafka": {"topics": {"events": "sluice.jobs"}}})", "three different topics"},
      {R"({"kafka": {"topics": {"jobs": "^all.*"}}})", "kafka.topics.jobs"},
      {R"({"listen": "8470"})", "HOST:PORT"},
      {R"({"timeZone": "Mars"})", "timeZone"},
      {R"({"fileRoots": ["files"]})", "absolute"},
      {R"({"maxConcurrentJobs": 0})", "maxConcurrentJobs"},
      {R"({"retentionDays": 0})", "retentionDays"},
      {R"({"memoryMegabytes": 32})", "at least 16 for each"},
  };
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { Settings::parse(mistake.first, "s"); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(mistake.second)));
  }
}

TEST(ListenAddress, IsAHostAndAPort) {
  EXPECT_EQ(ListenAddress::parse("[::1]:80").value().host, "::1");
  EXPECT_EQ(ListenAddress::parse("localhost:65535").value().port, 65535);
  for (const char* text : {"", ":80", "host", "host:", "host:65536", "host:-1", "host:80x"}) {
    EXPECT_FALSE(ListenAddress::parse(text)) << text;
  }
}

}  // namespace
}  // namespace sluice
