#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "actors/verify/canonical.hpp"
#include "actors/verify/external_sort.hpp"
#include "records/error.hpp"

namespace sluice {
namespace {

std::vector<std::string> random_records(size_t count) {
  std::mt19937 random(1);
  std::vector<std::string> records(count);
  for (std::string& record : records) {
    // Some are empty, many repeat, and a few are longer than the sort's blocks.
    record.resize(random() % 1000 == 0 ? 100'000 : random() % 12);
    for (char& byte : record) byte = static_cast<char>(random() % 3 * 127);
  }
  return records;
}

TEST(ExternalSort, GivesEveryRecordInOrderWhateverItsMemory) {
  const std::vector<std::string> records = random_records(20'000);
  std::vector<std::string> expected = records;
  std::ranges::sort(expected);
  for (const size_t memory : {size_t{1} << 12, size_t{1} << 18, size_t{1} << 26}) {
    ExternalSort sort(memory, {});
    for (const std::string& record : records) sort.add(record);
    std::vector<std::string> sorted;
    sort.drain([&](std::string_view record) { sorted.emplace_back(record); });
    EXPECT_TRUE(sorted == expected) << "in " << memory << " bytes";
  }
}

TEST(ExternalSort, HeedsAStopWhileMerging) {
  std::stop_source stop;
  ExternalSort sort(size_t{1} << 12, stop.get_token());
  for (const std::string& record : random_records(2000)) sort.add(record);
  EXPECT_THAT([&] { sort.drain([&](std::string_view /*record*/) { stop.request_stop(); }); },
              testing::Throws<Error>(testing::Property(&Error::fault, Fault::Cancelled)));
}

TEST(Canonical, LeavesJsonThatIsBrokenOrTooDeepAsItIs) {
  Canonical json({.kind = Kind::Text, .name = "JSON"}, /*untyped=*/false);
  const std::string deep = std::string(1'000'000, '[') + ' ' + std::string(1'000'000, ']');
  for (const std::string& text : {deep, std::string("{ broken")})
    EXPECT_TRUE(json(Value::spelt(Kind::Text, text)).text == text);
  EXPECT_EQ(json(Value::spelt(Kind::Text, R"({"b": 1.0, "a": 0.50})")).text, R"({"a":0.5,"b":1})");
}

}  // namespace
}  // namespace sluice
