#include "monitoring/metrics.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace sluice {
namespace {

using testing::HasSubstr;
using testing::Not;

auto has_sample(const std::string& line) { return HasSubstr("\n" + line + "\n"); }

TEST(Metrics, CountersMoveWhileRunsOfOneNameAddUp) {
  Metrics metrics(10);
  auto first = metrics.meter("a");
  auto second = metrics.meter("a");
  first.update({.counts = {.written = 1010}, .queued_batches = 3, .moved = {.written = 10}});
  first.update({.queued_batches = 2, .moved = {.written = 30, .dirty = 1}});
  second.update({.queued_batches = 1, .reader_wait_seconds = 0.5, .moved = {.written = 5}});
  EXPECT_THAT(metrics.text(), has_sample(R"(sluice_records_read_total{job_name="a"} 36)"));
  EXPECT_THAT(metrics.text(), has_sample(R"(sluice_mailbox_batches{job_name="a"} 3)"));

  first.finish(
      {.status = Outcome::Succeeded, .counts = {.written = 1030, .dirty = 1}, .seconds = 3});
  for (const char* sample : {R"(sluice_records_written_total{job_name="a"} 35)",
                             R"(sluice_records_dirty_total{job_name="a"} 1)",
                             R"(sluice_reader_wait_seconds_total{job_name="a"} 0.5)",
                             R"(sluice_mailbox_batches{job_name="a"} 1)",
                             R"(sluice_runs_ended_total{job_name="a",status="succeeded"} 1)",
                             R"(sluice_run_duration_seconds_sum{job_name="a"} 3)"}) {
    EXPECT_THAT(metrics.text(), has_sample(sample));
  }
}

TEST(Metrics, NamesPastTheCapShareASeries) {
  Metrics metrics(2);
  for (const char* name : {"a", "b\"", "c", "d", "a"})
    metrics.meter(name).update({.moved = {.written = 1}});
  metrics.meter(std::nullopt).update({.moved = {.written = 7}});
  for (const std::string sample :
       {R"("a"} 2)", R"("b\""} 1)", R"x("(other)"} 2)x", R"x("(unnamed)"} 7)x"}) {
    EXPECT_THAT(metrics.text(), has_sample("sluice_records_written_total{job_name=" + sample));
  }
  EXPECT_THAT(metrics.text(), Not(HasSubstr(R"("c")")));
}

}  // namespace
}  // namespace sluice
