#include "actors/engine.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sqlite3.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "records/error.hpp"

namespace sluice {
namespace {

/// Notes all that a run says. Read it once the run has ended, or inside `await`.
class Witness : public RunObserver {
 public:
  void on_step(Step step) override {
    note([&] { steps += std::string(to_string(step)) + ' '; });
  }
  void on_plan(const std::string& text) override {
    note([&] { plan = text; });
  }
  void on_progress(const Progress& now) override {
    note([&] { progress.push_back(now); });
  }
  void keep_dirty(const Span& /*span*/, std::span<const DirtyRow> rows) override {
    if (refuses_dirty_rows) throw std::runtime_error("the disk is full");
    note([&] { dirty.insert(dirty.end(), rows.begin(), rows.end()); });
  }

  /// The deadline only keeps a broken engine from hanging the test.
  template <class Condition>
  bool await(Condition condition) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, std::chrono::seconds(60), condition);
  }
  bool await_queue(int64_t batches) {
    return await([&] { return !progress.empty() && progress.back().queued_batches >= batches; });
  }

  bool refuses_dirty_rows = false;
  std::string steps;
  std::string plan;
  std::vector<Progress> progress;
  std::vector<DirtyRow> dirty;

 private:
  template <class Change>
  void note(Change change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
};

struct Started {
  Run run;
  std::shared_ptr<Witness> seen;
};

/// A job that writes the column `v` of a table in the test's SQLite file.
struct Job {
  std::string reader;
  std::string table = "t";
  std::string parameters;  ///< More of the writer's, each with a comma after it.
  std::string setting;
  int channels = 1;
  std::string zone = "UTC";
};

std::string constants(int64_t rows, std::string_view value = "1") {
  return fmt::format(R"({{"name": "streamreader", "parameter":
                         {{"sliceRecordCount": {}, "column": [{{"value": "{}"}}]}}}})",
                     rows, value);
}

constexpr int64_t endless = INT64_MAX / 1000;
// Lets a run reach its Writers while the target is locked.
const std::string no_progress = R"("progress": false,)";
const std::string until_schedule = "pre-handler init check prepare split schedule ";

class EngineTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "engine-XXXXXX";
    folder_ = mkdtemp(name.data());
    ASSERT_EQ(sqlite3_open((folder_ / "target.db").c_str(), &target_), SQLITE_OK);
    sqlite3_busy_timeout(target_, 60'000);
    sql("CREATE TABLE t (v INTEGER)");
  }
  void TearDown() override {
    sqlite3_close(target_);
    engine_.reset();
    std::filesystem::remove_all(folder_);
  }

  /// The last value that `script` gives.
  std::string sql(const std::string& script) {
    std::string value;
    const auto take = [](void* out, int /*columns*/, char** values, char** /*names*/) {
      *static_cast<std::string*>(out) = values[0] != nullptr ? values[0] : "NULL";
      return 0;
    };
    EXPECT_EQ(sqlite3_exec(target_, script.c_str(), take, &value, nullptr), SQLITE_OK) << script;
    return value;
  }
  int64_t rows_in_target() { return std::stoll(sql("SELECT count(*) FROM t")); }

  /// A reader of `expression` for each `n` from 1 to `rows`.
  std::string counted(int rows, std::string_view expression) const {
    const std::string query = fmt::format(
        "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {}) "
        "SELECT {} FROM c",
        rows, expression);
    return fmt::format(R"({{"name": "sqlitereader", "parameter": {{"connection":
                           [{{"jdbcUrl": ["jdbc:sqlite:{}/target.db"], "querySql": ["{}"]}}]}}}})",
                       folder_.string(), query);
  }

  Started start(const Job& job, RunOptions options = {},
                std::shared_ptr<Witness> seen = std::make_shared<Witness>()) {
    const std::string text = fmt::format(
        R"({{"job": {{"setting": {{{} "speed": {{"channel": {}}}}}, "content": [{{"reader": {},
            "writer": {{"name": "sqlitewriter", "parameter": {{{} "column": ["v"], "connection":
            [{{"jdbcUrl": "jdbc:sqlite:{}/target.db", "table": ["{}"]}}]}}}}}}]}}}})",
        job.setting, job.channels, job.reader, job.parameters, folder_.string(), job.table);
    options.observer = seen;
    LoadedJob loaded(text, "job.json", {}, {.time_zone = job.zone});
    return {engine_->start(std::move(loaded), std::move(options)), std::move(seen)};
  }

 private:
  std::optional<Engine> engine_{std::in_place};
  std::filesystem::path folder_;
  sqlite3* target_ = nullptr;
};

TEST_F(EngineTest, RunsTheLifeCycleInOrder) {
  const auto [run, seen] = start({.reader = constants(25),
                                  .parameters = R"j("preSql": ["INSERT INTO t VALUES (100)"],
                                       "postSql": ["INSERT INTO t SELECT sum(v) FROM t"],)j",
                                  .channels = 3},
                                 {.run = "first"});
  const Report report = run.wait();
  EXPECT_EQ(report.status, Outcome::Succeeded) << full_error(report);
  EXPECT_EQ(report.run, "first");
  EXPECT_EQ(report.counts.written, 75);
  EXPECT_EQ(seen->steps, until_schedule + "post post-handler destroy ");
  EXPECT_EQ(seen->progress.back().expected_rows, 75);
  EXPECT_EQ(sql("SELECT max(v) FROM t"), "175");
}

TEST_F(EngineTest, ADryRunPlansAndChangesNothing) {
  const std::string steps =
      R"j("preSql": ["INSERT INTO t VALUES (1)"], "postSql": ["DROP TABLE t"],)j";
  for (const bool by_job : {true, false}) {
    const auto [run, seen] = start({.reader = constants(5),
                                    .parameters = steps,
                                    .setting = by_job ? R"("dryRun": true,)" : ""},
                                   {.dry_run = !by_job});
    EXPECT_EQ(run.wait().status, Outcome::Succeeded);
    EXPECT_EQ(seen->steps, "init check split destroy ");
    EXPECT_NE(seen->plan.find("-> v INTEGER"), std::string::npos) << seen->plan;
    EXPECT_EQ(rows_in_target(), 0);
  }
}

TEST_F(EngineTest, AJobFoundInvalidIsRefusedBeforeItsFirstChange) {
  sql("INSERT INTO t VALUES (1)");
  const auto [run, seen] =
      start({.reader = counted(1, "n, n"), .parameters = R"("preSql": ["DELETE FROM t"],)"});
  EXPECT_TRUE(run.wait().refused);
  EXPECT_EQ(seen->steps, "pre-handler init check destroy ");
  EXPECT_EQ(rows_in_target(), 1);
}

TEST_F(EngineTest, EveryRowIsAccountedFor) {
  sql("CREATE UNIQUE INDEX one_each ON t (v); INSERT INTO t VALUES (1), (2), (3)");
  const auto [run, seen] =
      start({.reader = counted(100, "CASE n % 25 WHEN 0 THEN 'x' WHEN 9 THEN '' ELSE n END"),
             .parameters = R"("batchSize": 7, "writeMode": "insert ignore",)",
             .setting = R"("errorLimit": {"record": 4},)"});
  const Report report = run.wait();
  ASSERT_EQ(report.status, Outcome::Succeeded) << full_error(report);
  EXPECT_EQ(report.counts.written, 93);
  EXPECT_EQ(report.counts.skipped, 3);
  EXPECT_EQ(report.counts.dirty, 4);
  EXPECT_EQ(rows_in_target(), 96);
  std::vector<int64_t> positions;
  for (const DirtyRow& row : seen->dirty) {
    positions.push_back(row.row);
    EXPECT_EQ(row.values.at(0).text, "x");
  }
  EXPECT_EQ(positions, (std::vector<int64_t>{25, 50, 75, 100}));
  EXPECT_TRUE(std::ranges::is_sorted(seen->progress, {},
                                     [](const Progress& at) { return at.counts.read(); }));
}

TEST_F(EngineTest, PassingAnErrorLimitFailsTheJobAndSkipsItsPostStep) {
  for (const auto& [limit, passes] : std::vector<std::pair<std::string, bool>>{
           {"", false},
           {R"("record": 9)", false},
           {R"("record": 10)", true},
           {R"("percentage": 0.099)", false},
           {R"("percentage": 0.1)", true},
           {R"("record": 0, "percentage": 1)", false},
       }) {
    SCOPED_TRACE(limit);
    const auto [run, seen] = start({.reader = counted(100, "iif(n % 10, n, 'private')"),
                                    .parameters = R"("batchSize": 7, "preSql": ["DELETE FROM t"],)",
                                    .setting = R"("errorLimit": {)" + limit + "},"});
    const Report report = run.wait();
    EXPECT_EQ(report.status, passes ? Outcome::Succeeded : Outcome::Failed);
    EXPECT_EQ(seen->steps, until_schedule + (passes ? "post post-handler destroy " : "destroy "));
    EXPECT_EQ(report.error.find("errorLimit") == std::string::npos, passes) << report.error;
    EXPECT_EQ(report.error.find("private"), std::string::npos);
    EXPECT_EQ(report.counts.written, rows_in_target());
    EXPECT_EQ(report.counts.dirty, std::ssize(seen->dirty));
  }
}

TEST_F(EngineTest, ABatchWhoseDirtyRowsCannotBeKeptIsNotCommitted) {
  const auto seen = std::make_shared<Witness>();
  seen->refuses_dirty_rows = true;
  const Job job{.reader = counted(5, "iif(n = 3, 'x', n)"),
                .setting = R"("errorLimit": {"record": 1},)"};
  const Report report = start(job, {}, seen).run.wait();
  EXPECT_EQ(report.status, Outcome::Failed);
  EXPECT_EQ(report.counts.read(), 0);
  EXPECT_EQ(rows_in_target(), 0);
}

TEST_F(EngineTest, ALockedTargetStallsTheReadAtTheWritersCredits) {
  sql("BEGIN IMMEDIATE");
  const auto [run, seen] = start(
      {.reader = constants(100), .parameters = R"("batchSize": 10,)" + no_progress, .channels = 3});
  EXPECT_TRUE(seen->await_queue(2));
  // Two reports later, an unbounded read would have queued all thirty batches.
  std::optional<size_t> stalled_at;
  EXPECT_TRUE(seen->await([&stalled_at, &progress = seen->progress] {
    if (!stalled_at) stalled_at = progress.size();
    return progress.size() >= *stalled_at + 2;
  }));
  sql("COMMIT");
  EXPECT_EQ(run.wait().counts.written, 300);
  EXPECT_LE(std::ranges::max(seen->progress, {}, &Progress::queued_batches).queued_batches, 6);
  EXPECT_EQ(seen->progress.back().queued_batches, 0);
  EXPECT_GT(seen->progress.back().reader_wait_seconds, 0);
}

TEST_F(EngineTest, CancelReportsExactlyWhatWasCommitted) {
  const auto [run, seen] = start({.reader = constants(endless), .channels = 2});
  EXPECT_TRUE(seen->await([&progress = seen->progress] {
    return !progress.empty() && progress.back().counts.written > 0;
  }));
  run.cancel();
  const Report report = run.wait();
  EXPECT_EQ(report.status, Outcome::Cancelled);
  EXPECT_EQ(report.counts.written, rows_in_target());
  EXPECT_EQ(seen->steps, until_schedule + "destroy ");
  run.cancel();
  EXPECT_EQ(run.wait().counts, report.counts);
}

TEST_F(EngineTest, CancelReachesAWriterThatWaitsForALock) {
  sql("BEGIN IMMEDIATE");
  const auto [run, seen] = start({.reader = constants(endless), .parameters = no_progress});
  EXPECT_TRUE(seen->await_queue(2));
  run.cancel();
  const Report report = run.wait();
  EXPECT_EQ(report.status, Outcome::Cancelled);
  EXPECT_EQ(report.error, "cancelled");
  EXPECT_EQ(report.counts.read(), 0);
}

TEST_F(EngineTest, JobsInOneEngineShareNoCountZoneOrFate) {
  sql("CREATE TABLE east (v DATETIME); CREATE TABLE west (v DATETIME); BEGIN IMMEDIATE");
  const std::string noon = "2024-01-02T12:00:00Z";
  const std::vector<Started> jobs{
      start({.reader = constants(30, noon),
             .table = "east",
             .parameters = no_progress,
             .zone = "Asia/Tokyo"}),
      start({.reader = constants(50, noon),
             .table = "west",
             .parameters = no_progress,
             .zone = "America/Lima"}),
      start({.reader = constants(endless), .parameters = no_progress}),
      start({.reader = constants(1, "x")}),
  };
  for (size_t job = 0; job < 3; ++job) EXPECT_TRUE(jobs[job].seen->await_queue(1));
  jobs[2].run.cancel();
  EXPECT_EQ(jobs[2].run.wait().status, Outcome::Cancelled);
  sql("COMMIT");
  EXPECT_EQ(jobs[3].run.wait().status, Outcome::Failed);
  EXPECT_EQ(jobs[0].run.wait().counts, (Counts{.written = 30, .bytes = 30 * 20}));
  EXPECT_EQ(jobs[1].run.wait().counts, (Counts{.written = 50, .bytes = 50 * 20}));
  EXPECT_EQ(sql("SELECT group_concat(DISTINCT v) FROM east"), "2024-01-02 21:00:00");
  EXPECT_EQ(sql("SELECT group_concat(DISTINCT v) FROM west"), "2024-01-02 07:00:00");
}

}  // namespace
}  // namespace sluice
