#include "state/store.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <future>
#include <set>

#include "config/file.hpp"
#include "records/error.hpp"
#include "state/database.hpp"
#include "state/sqlite_store.hpp"

namespace sluice {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

auto has_body(const std::string& body) { return Field(&Notice::body, body); }

class StoreTest : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder); }

  static fs::path new_folder() {
    std::string pattern = testing::TempDir() + "sluice-state-XXXXXX";
    return mkdtemp(pattern.data());
  }

  /// Each holder stands for a process.
  std::shared_ptr<Store> open(const std::optional<Cipher>& cipher = {}) const {
    return open_sqlite_store(folder, cipher);
  }

  Admission enqueue(const std::string& run, std::optional<std::string> name = {},
                    const std::string& hash = "hash") const {
    return store->enqueue({run, hash}, {.run = run, .name = std::move(name), .origin = "test"},
                          {"text of " + run}, {.key = run, .body = run + " queued"});
  }

  std::string claim() const { return store->claim().value_or(RunLabel{.run = "none"}).run; }

  fs::path folder = new_folder();
  std::shared_ptr<Store> store = open();
};

TEST_F(StoreTest, KeepsARunFromStartToEnd) {
  store->begin({"r", "id", "name", "job.json", "hash"}, {"text"});
  store->record_progress("r", {1, 2, 3, 4, 5, 6}, 70, {});
  RunRecord run = open()->find("r").value();
  EXPECT_EQ(run.state, RunState::Running);
  EXPECT_EQ(run.counts, (Counts{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(run.expected_rows, 70);
  EXPECT_EQ(std::tie(run.label.id, run.label.name, run.label.origin, run.label.hash),
            std::tuple("id", "name", "job.json", "hash"));
  EXPECT_FALSE(run.ended);

  EXPECT_TRUE(store->end("r", RunState::Running, {RunState::Succeeded, {.written = 9}, "report"}));
  run = store->find("r").value();
  EXPECT_EQ(run.state, RunState::Succeeded);
  EXPECT_EQ(run.counts, Counts{.written = 9});
  EXPECT_EQ(run.report, "report");
  EXPECT_GE(run.ended, run.started);
  EXPECT_FALSE(store->find("other"));
}

TEST_F(StoreTest, ARunEndsOnceAndThenNothingChangesIt) {
  store->begin({.run = "r"}, {});
  const Ending ending{RunState::Failed, {}, "first", {{.body = "final"}}};
  EXPECT_FALSE(store->end("r", RunState::Queued, ending));
  EXPECT_TRUE(store->end("r", RunState::Running, ending));
  EXPECT_FALSE(store->end("r", RunState::Running, ending));
  store->record_progress("r", {.written = 5}, {}, std::vector<Notice>{{.body = "late"}});
  store->request_cancel("r");

  EXPECT_EQ(store->find("r")->counts, Counts{});
  EXPECT_FALSE(store->find("r")->cancel_requested);
  EXPECT_THAT(store->unsent(10), ElementsAre(has_body("final")));
}

TEST_F(StoreTest, AnIdentityIsAdmittedOnce) {
  EXPECT_EQ(enqueue("a"), Admission::New);
  EXPECT_EQ(enqueue("a"), Admission::Repeat);
  EXPECT_EQ(enqueue("a", {}, "another hash"), Admission::Conflict);
  store->begin({.run = "local"}, {});
  EXPECT_EQ(enqueue("local"), Admission::Conflict);
  EXPECT_EQ(store->count(RunState::Queued), 1);
  EXPECT_THAT(store->unsent(10), ElementsAre(has_body("a queued")));
}

TEST_F(StoreTest, ARefusalIsRecordedOnceAndNeverClaimed) {
  const Ending ending{.report = "why", .notices = {{Notice::Kind::DeadLetter, "r", "dead"}}};
  EXPECT_EQ(store->refuse({"place", "hash"}, {.run = "r"}, ending), Admission::New);
  EXPECT_EQ(store->refuse({"place", "hash"}, {.run = "again"}, ending), Admission::Repeat);
  EXPECT_EQ(claim(), "none");
  EXPECT_EQ(store->count(RunState::Failed), 1);
  EXPECT_THAT(store->unsent(10), ElementsAre(Field(&Notice::kind, Notice::Kind::DeadLetter)));
}

TEST_F(StoreTest, ClaimsTheOldestRunWhoseNameIsFree) {
  enqueue("a1", "a");
  enqueue("unnamed1");
  enqueue("a2", "a");
  enqueue("unnamed2");
  enqueue("b1", "b");
  for (const char* expected : {"a1", "unnamed1", "unnamed2", "b1", "none"}) {
    EXPECT_EQ(claim(), expected);
  }
  store->end("a1", RunState::Running, {});
  EXPECT_EQ(claim(), "a2");
  EXPECT_EQ(store->recent(2).at(1).label.run, "unnamed2");
}

TEST_F(StoreTest, RivalHoldersClaimEachRunOnce) {
  for (int run = 0; run < 60; ++run) enqueue(std::to_string(run));
  std::array<std::future<std::multiset<std::string>>, 4> rivals;
  for (auto& rival : rivals) {
    rival = std::async(std::launch::async, [&] {
      std::multiset<std::string> runs;
      for (const auto own = open(); const auto label = own->claim();) runs.insert(label->run);
      return runs;
    });
  }
  std::multiset<std::string> claimed;
  for (auto& rival : rivals) claimed.merge(rival.get());
  EXPECT_EQ(claimed.size(), 60);
  EXPECT_EQ(std::set(claimed.begin(), claimed.end()).size(), 60);
}

TEST_F(StoreTest, ARunIsAbandonedWhenItsOwnerIsGone) {
  store->begin({.run = "mine"}, {});
  auto other = open();
  other->begin({.run = "theirs"}, {});
  EXPECT_THAT(store->abandoned(), IsEmpty());
  EXPECT_THAT(other->abandoned(), IsEmpty());
  other.reset();
  const auto abandoned = store->abandoned();
  ASSERT_EQ(abandoned.size(), 1);
  EXPECT_EQ(abandoned[0].label.run, "theirs");
}

TEST_F(StoreTest, DirtyRowsOfASpanAreReplacedAndKeepTheirBytes) {
  const std::string odd("a\0\xff", 3);
  const std::vector<DirtyRow> first{{.row = 1}, {.row = 2}};
  const std::vector<DirtyRow> retried{{"t", 3, "c", "too long", odd, {odd, std::nullopt, ""}}};
  const std::vector<DirtyRow> later{{.row = 11}};
  store->keep_dirty("r", {0, 10, 10}, later);
  store->keep_dirty("r", {0, 0, 10}, first);
  store->keep_dirty("r", {0, 0, 10}, retried);
  store->keep_dirty("other", {0, 0, 10}, first);

  const auto rows = store->dirty_rows("r", 10);
  ASSERT_THAT(rows, ElementsAre(Field(&DirtyRow::row, 3), Field(&DirtyRow::row, 11)));
  EXPECT_EQ(std::tie(rows[0].source, rows[0].column, rows[0].reason, rows[0].detail),
            std::tuple("t", "c", "too long", odd));
  EXPECT_EQ(rows[0].values, retried[0].values);
  EXPECT_EQ(store->dirty_rows("r", 1).size(), 1);
}

TEST_F(StoreTest, NoticesWaitInOrderForTheirOneSender) {
  for (const char* run : {"a", "b", "c"}) enqueue(run);
  const auto notices = store->unsent(2);
  ASSERT_THAT(notices, ElementsAre(has_body("a queued"), has_body("b queued")));
  const auto successor = open();
  EXPECT_THAT(successor->unsent(10), IsEmpty());

  store->mark_sent({&notices[0].sequence, 1});
  store.reset();
  EXPECT_EQ(successor->count_unsent(), 2);
  EXPECT_THAT(successor->unsent(10), ElementsAre(has_body("b queued"), has_body("c queued")));
}

TEST_F(StoreTest, JobsAreEncryptedInFilesThatOnlyTheOwnerReads) {
  store->begin({.run = "r"}, {"text-secret", {{"name", "variable-secret\xff"}}});
  const JobText job = open()->job_text("r");
  EXPECT_EQ(job.text, "text-secret");
  EXPECT_EQ(job.variables, (Variables{{"name", "variable-secret\xff"}}));

  store.reset();
  ASSERT_TRUE(fs::exists(folder / "key"));
  for (const auto& file : fs::directory_iterator(folder)) {
    EXPECT_THAT(read_document(file), Not(HasSubstr("-secret"))) << file;
    EXPECT_EQ(file.status().permissions(), fs::perms::owner_read | fs::perms::owner_write) << file;
  }
}

TEST_F(StoreTest, AnotherKeyOpensNoJob) {
  store->begin({.run = "r"}, {"text"});
  const auto other = open(Cipher(std::string(64, 'a'), "key"));
  EXPECT_THAT([&] { other->job_text("r"); }, ThrowsMessage<Error>(HasSubstr("key has changed")));
}

TEST_F(StoreTest, AFailedWriteChangesNothingAndTheStoreGoesOn) {
  Database(folder / "state.db").run_script("ALTER TABLE outbox RENAME TO away");
  EXPECT_THAT([&] { enqueue("a"); }, ThrowsMessage<Error>(HasSubstr("state store")));
  Database(folder / "state.db").run_script("ALTER TABLE away RENAME TO outbox");
  EXPECT_EQ(enqueue("a"), Admission::New);
}

TEST_F(StoreTest, RefusesANewerVersion) {
  Database(folder / "state.db").run_script("PRAGMA user_version = 99");
  EXPECT_THAT([&] { open(); }, ThrowsMessage<Error>(HasSubstr("version 99, from a newer Sluice")));
}

TEST_F(StoreTest, HoldersThatCreateAStoreTogetherAgreeOnItsKey) {
  store.reset();
  fs::remove_all(folder);
  folder = new_folder();
  std::vector<std::future<void>> holders;
  for (const char* run : {"a", "b", "c", "d", "e", "f"}) {
    holders.push_back(std::async(std::launch::async, [=, this] { open()->begin({run}, {run}); }));
  }
  for (auto& holder : holders) holder.get();
  store = open();
  ASSERT_EQ(store->recent(10).size(), 6);
  for (const RunRecord& run : store->recent(10)) {
    EXPECT_EQ(store->job_text(run.label.run).text, run.label.run);
  }
}

}  // namespace
}  // namespace sluice
