#include "state/sqlite_store.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "config/file.hpp"
#include "records/error.hpp"
#include "state/database.hpp"
#include "state/encoding.hpp"
#include "state/lock_file.hpp"
#include "state/sqlite_schema.hpp"

namespace sluice {
namespace {

namespace fs = std::filesystem;
using Commit = Database::Commit;

// Every higher number is an owner's.
constexpr int64_t setup_lock = 0;
constexpr int64_t sender_lock = 1;

int64_t new_owner() { return sender_lock + 1 + std::stoll(random_hex(7), nullptr, 16); }

int64_t now() { return current_instant().time_since_epoch().count(); }

std::optional<Instant> to_instant(std::optional<int64_t> milliseconds) {
  if (!milliseconds) return std::nullopt;
  return Instant(std::chrono::milliseconds(*milliseconds));
}

RunState to_state(std::string_view name) {
  return static_cast<RunState>(std::ranges::find(run_state_names, name) - run_state_names.begin());
}

Cipher folder_cipher(const fs::path& folder) {
  const fs::path path = folder / "key";
  if (!fs::exists(path)) {
    const fs::path draft = folder / "key.new";
    const File file(draft, O_WRONLY | O_CREAT | O_TRUNC);
    file.write(random_hex(Cipher::key_bytes) + "\n");
    file.sync();
    fs::rename(draft, path);
    File(folder, O_RDONLY).sync();
  }
  return {read_secret(path), path.string()};
}

class SqliteStore final : public Store {
 public:
  SqliteStore(const fs::path& folder, const std::optional<Cipher>& cipher)
      : locks_(folder / "locks"), database_(folder / "state.db") {
    // Besides guarding the key: a switch to WAL mode fails, without waiting, beside another one.
    locks_.lock(setup_lock);
    upgrade_schema(database_, folder);
    cipher_ = cipher ? *cipher : folder_cipher(folder);
    locks_.unlock(setup_lock);
    locks_.lock(owner_);
  }

  Admission enqueue(const Identity& identity, const RunLabel& label, const JobText& job,
                    const Notice& notice) override {
    return admit(identity, label, [&] {
      insert_job(label.run, job);
      post({&notice, 1});
    });
  }

  Admission refuse(const Identity& identity, const RunLabel& label, const Ending& ending) override {
    return admit(identity, label, [&] { apply(label.run, RunState::Queued, ending); });
  }

  void begin(const RunLabel& label, const JobText& job) override {
    write(Commit::Quick, [&] {
      insert_run(label);
      insert_job(label.run, job);
      take(label.run);
    });
  }

  std::optional<RunLabel> claim() override {
    std::optional<RunLabel> claimed;
    write(Commit::Durable, [&] {
      const auto runs = select_runs(
          "WHERE state = 'queued' AND (name IS NULL OR name NOT IN"
          " (SELECT name FROM runs WHERE state = 'running' AND name IS NOT NULL))"
          " ORDER BY sequence LIMIT 1");
      if (runs.empty()) return;
      claimed = runs.front().label;
      take(claimed->run);
    });
    return claimed;
  }

  JobText job_text(const std::string& run) override {
    const std::scoped_lock lock(mutex_);
    auto rows = database_.query("SELECT sealed FROM jobs WHERE run = ?", run);
    if (!rows.next()) throw Error(Fault::Invalid, "no job is stored for run " + run);
    return open_job(*cipher_, run, rows.text());
  }

  void record_progress(const std::string& run, const Counts& counts,
                       std::optional<int64_t> expected_rows,
                       std::span<const Notice> notices) override {
    write(Commit::Quick, [&] {
      if (database_.execute(
              "UPDATE runs SET expected_rows = ?, updated = ? WHERE run = ? AND state = 'running'",
              expected_rows, now(), run) == 0) {
        return;
      }
      set_counts(run, counts);
      post(notices);
    });
  }

  void keep_dirty(const std::string& run, const Span& span,
                  std::span<const DirtyRow> rows) override {
    const auto task = static_cast<int64_t>(span.task);
    write(Commit::Durable, [&] {
      database_.execute("DELETE FROM dirty_rows WHERE run = ? AND task = ? AND span_start = ?", run,
                        task, span.first_row);
      for (const DirtyRow& row : rows) {
        database_.execute("INSERT INTO dirty_rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", run, task,
                          span.first_row, row.row, row.source, row.column, row.reason, row.detail,
                          Database::Blob{pack_values(row.values)});
      }
    });
  }

  void request_cancel(const std::string& run) override {
    write(Commit::Quick, [&] {
      database_.execute("UPDATE runs SET cancel_requested = 1 WHERE run = ? AND ended IS NULL",
                        run);
    });
  }

  bool end(const std::string& run, RunState from, const Ending& ending) override {
    bool ended = false;
    write(Commit::Durable, [&] { ended = apply(run, from, ending); });
    return ended;
  }

  std::optional<RunRecord> find(const std::string& run) override {
    const std::scoped_lock lock(mutex_);
    auto runs = select_runs("WHERE run = ?", run);
    if (runs.empty()) return std::nullopt;
    return std::move(runs.front());
  }

  std::vector<RunRecord> recent(size_t limit) override {
    const std::scoped_lock lock(mutex_);
    return select_runs("ORDER BY sequence DESC LIMIT ?", static_cast<int64_t>(limit));
  }

  int64_t count(RunState state) override {
    const std::scoped_lock lock(mutex_);
    return database_.number("SELECT count(*) FROM runs WHERE state = ?", to_string(state));
  }

  std::vector<RunRecord> abandoned() override {
    const std::scoped_lock lock(mutex_);
    std::vector<RunRecord> runs;
    auto owners = database_.query(
        "SELECT DISTINCT owner FROM runs WHERE state = 'running' AND owner <> ?", owner_);
    while (owners.next()) {
      const int64_t owner = owners.integer();
      if (locks_.held_by_another(owner)) continue;
      std::ranges::move(select_runs("WHERE state = 'running' AND owner = ?", owner),
                        std::back_inserter(runs));
    }
    return runs;
  }

  std::vector<DirtyRow> dirty_rows(const std::string& run, size_t limit) override {
    const std::scoped_lock lock(mutex_);
    auto rows = database_.query(
        "SELECT source, row_number, column_name, reason, detail, row_values FROM dirty_rows"
        " WHERE run = ? ORDER BY task, span_start, row_number LIMIT ?",
        run, static_cast<int64_t>(limit));
    std::vector<DirtyRow> found;
    while (rows.next()) {
      found.push_back({rows.text(), rows.integer(), rows.text(), rows.text(), rows.text(),
                       unpack_values(rows.text())});
    }
    return found;
  }

  std::vector<Notice> unsent(size_t limit) override {
    const std::scoped_lock lock(mutex_);
    if (!locks_.try_lock(sender_lock)) return {};
    auto rows =
        database_.query("SELECT kind, key, body, sequence FROM outbox ORDER BY sequence LIMIT ?",
                        static_cast<int64_t>(limit));
    std::vector<Notice> notices;
    while (rows.next()) {
      notices.push_back(
          {static_cast<Notice::Kind>(rows.integer()), rows.text(), rows.text(), rows.integer()});
    }
    return notices;
  }

  void mark_sent(std::span<const int64_t> sequences) override {
    write(Commit::Quick, [&] {
      for (const int64_t sequence : sequences) {
        database_.execute("DELETE FROM outbox WHERE sequence = ?", sequence);
      }
    });
  }

  int64_t count_unsent() override {
    const std::scoped_lock lock(mutex_);
    return database_.number("SELECT count(*) FROM outbox");
  }

 private:
  void write(Commit commit, const std::function<void()>& body) {
    const std::scoped_lock lock(mutex_);
    database_.transaction(commit, body);
  }

  /// If `identity` is new, stores it with a queued run, and lets `complete` add the rest.
  Admission admit(const Identity& identity, const RunLabel& label,
                  const std::function<void()>& complete) {
    Admission admission = Admission::New;
    write(Commit::Durable, [&] {
      admission = judge(identity, label.run);
      if (admission != Admission::New) return;
      database_.execute("INSERT INTO identities VALUES (?, ?, ?)", identity.key, identity.hash,
                        now());
      insert_run(label);
      complete();
    });
    return admission;
  }

  // The methods below need the mutex held.

  Admission judge(const Identity& identity, const std::string& run) {
    auto known = database_.query("SELECT hash FROM identities WHERE key = ?", identity.key);
    if (known.next())
      return known.text() == identity.hash ? Admission::Repeat : Admission::Conflict;
    return select_runs("WHERE run = ?", run).empty() ? Admission::New : Admission::Conflict;
  }

  void insert_run(const RunLabel& label) {
    database_.execute(
        "INSERT INTO runs (run, id, name, origin, hash, state, submitted)"
        " VALUES (?, ?, ?, ?, ?, 'queued', ?)",
        label.run, label.id, label.name, label.origin, label.hash, now());
  }

  void insert_job(const std::string& run, const JobText& job) {
    database_.execute("INSERT INTO jobs VALUES (?, ?)", run,
                      Database::Blob{seal_job(*cipher_, run, job)});
  }

  void take(const std::string& run) {
    database_.execute(
        "UPDATE runs SET state = 'running', owner = ?1, started = ?2, updated = ?2 WHERE run = ?3",
        owner_, now(), run);
  }

  void set_counts(const std::string& run, const Counts& counts) {
    database_.execute(
        "UPDATE runs SET written = ?, skipped = ?, filtered = ?, dirty = ?, adjusted = ?, bytes = ?"
        " WHERE run = ?",
        counts.written, counts.skipped, counts.filtered, counts.dirty, counts.adjusted,
        counts.bytes, run);
  }

  bool apply(const std::string& run, RunState from, const Ending& ending) {
    if (database_.execute(
            "UPDATE runs SET state = ?, ended = ?, report = ? WHERE run = ? AND state = ?",
            to_string(ending.state), now(), ending.report, run, to_string(from)) == 0) {
      return false;
    }
    set_counts(run, ending.counts);
    post(ending.notices);
    return true;
  }

  void post(std::span<const Notice> notices) {
    for (const Notice& notice : notices) {
      database_.execute("INSERT INTO outbox (kind, key, body) VALUES (?, ?, ?)",
                        static_cast<int64_t>(notice.kind), notice.key, notice.body);
    }
  }

  template <typename... Values>
  std::vector<RunRecord> select_runs(std::string_view clauses, const Values&... values) {
    auto rows = database_.query(
        fmt::format("SELECT run, id, name, origin, hash, state, submitted, started, updated, ended,"
                    " written, skipped, filtered, dirty, adjusted, bytes, expected_rows,"
                    " cancel_requested, report FROM runs {}",
                    clauses),
        values...);
    std::vector<RunRecord> runs;
    while (rows.next()) {
      runs.push_back({
          .label = {rows.text(), rows.optional_text(), rows.optional_text(), rows.text(),
                    rows.optional_text()},
          .state = to_state(rows.text()),
          .submitted = *to_instant(rows.integer()),
          .started = to_instant(rows.optional_integer()),
          .updated = to_instant(rows.optional_integer()),
          .ended = to_instant(rows.optional_integer()),
          .counts = {rows.integer(), rows.integer(), rows.integer(), rows.integer(), rows.integer(),
                     rows.integer()},
          .expected_rows = rows.optional_integer(),
          .cancel_requested = rows.integer() != 0,
          .report = rows.optional_text(),
      });
    }
    return runs;
  }

  const int64_t owner_ = new_owner();
  LockFile locks_;
  std::optional<Cipher> cipher_;
  std::mutex mutex_;
  Database database_;
};

}  // namespace

std::shared_ptr<Store> open_sqlite_store(const fs::path& folder,
                                         const std::optional<Cipher>& cipher) {
  return std::make_shared<SqliteStore>(folder, cipher);
}

}  // namespace sluice
