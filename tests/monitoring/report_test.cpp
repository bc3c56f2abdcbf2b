#include "monitoring/report.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "monitoring/display.hpp"
#include "monitoring/progress_display.hpp"
#include "monitoring/report_json.hpp"
#include "records/error.hpp"

namespace sluice {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

Report failure() { return {"r", Outcome::Failed, {1, 2, 3, 4, 5, 6}, 1.23456, "bad row", "'Ann'"}; }

TEST(Report, HasTheDocumentedKeys) {
  EXPECT_EQ(owner_report(failure()),
            R"({"run":"r","status":"failed","read":10,"written":1,"skipped":2,"filtered":3,)"
            R"("dirty":4,"adjusted":5,"bytes":6,"seconds":1.235,"error":"bad row: 'Ann'"})");
  EXPECT_FALSE(public_report({.status = Outcome::Succeeded}).contains("error"));
}

TEST(Report, ThePublicFormHasNoDetailAndABoundedError) {
  Report report = failure();
  EXPECT_EQ(public_report(report).at("error"), "bad row");
  report.error = std::string(1'000'000, '\xff');
  EXPECT_LT(to_text(public_report(report)).size(), 20'000);
}

TEST(Report, IsReadBack) {
  for (const Outcome status : {Outcome::Succeeded, Outcome::Failed, Outcome::Cancelled}) {
    Report report = failure();
    report.status = status;
    report.resumes = 2;
    report.refused = status == Outcome::Failed;
    EXPECT_EQ(owner_report(parse_report(owner_report(report))), owner_report(report));
  }
  EXPECT_THROW(parse_report(R"({"status": "failed"})"), Error);
}

TEST(Report, TellsOfResumesIfThereWereAny) {
  Report report = failure();
  EXPECT_THAT(describe(report), testing::Not(HasSubstr("snapshot")));
  report.resumes = 2;
  EXPECT_EQ(public_report(report).at("resumes"), 2);
  EXPECT_THAT(describe(report), HasSubstr("resumed 2 times, and each time read a new snapshot"));
}

TEST(Report, IsDescribedWithoutControlCharacters) {
  Report report = failure();
  report.error_detail = "\x1b[2J";
  EXPECT_THAT(describe(report), StartsWith("Run r failed after 1.23 s\n  read"));
  EXPECT_THAT(describe(report), testing::ContainsRegex(R"(error: bad row: \\x1[bB]\[2J)"));
}

TEST(Display, ShowsSizesAndTimes) {
  EXPECT_EQ(show_count(1'234'567), "1,234,567");
  EXPECT_EQ(show_bytes(999), "999 B");
  EXPECT_EQ(show_bytes(999'999), "1.0 MB");
  EXPECT_EQ(show_bytes(INT64_MAX), "9.2 EB");
  EXPECT_EQ(show_duration(3723), "1:02:03");
}

TEST(ProgressLine, HasAShareOnlyWithAnEstimate) {
  EXPECT_EQ(progress_line({.counts = {.written = 990, .dirty = 10},
                           .expected_rows = 2000,
                           .moved = {.written = 600}},
                          2, true),
            "[##########          ] 50%  1,000 rows  300 rows/s  10 dirty  2.00 s");
  EXPECT_EQ(progress_line({.counts = {.written = 10}, .moved = {.written = 10}}, 2, true),
            "10 rows  5 rows/s  2.00 s");
  EXPECT_EQ(progress_line({{}, 0}, 0, true), "0 rows  0 rows/s  0.00 s");
  EXPECT_THAT(progress_line({{.written = 30}, 20}, 1, true), HasSubstr(" 99% "));
}

}  // namespace
}  // namespace sluice
