#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/variables.hpp"
#include "records/accounts.hpp"
#include "state/run_record.hpp"

namespace sluice {

/// All that is needed to load a job again. It holds passwords, so stores encrypt it.
struct JobText {
  std::string text;
  Variables variables;
};

/// A message in the outbox. It is stored with the change that it tells of, and sent later.
struct Notice {
  enum class Kind { Event, DeadLetter };
  Kind kind = Kind::Event;
  std::string key;
  std::string body;
  int64_t sequence = 0;  ///< Given by the store.
};

/// What makes two submissions the same one.
struct Identity {
  std::string key;
  std::string hash;  ///< Of the body.
};

enum class Admission {
  New,
  Repeat,    ///< The key is known, with the same hash. Nothing was stored.
  Conflict,  ///< The key is known with another hash, or the run's id is taken. Nothing was stored.
};

struct Ending {
  RunState state = RunState::Failed;
  Counts counts;
  std::string report;
  std::vector<Notice> notices;
};

/// The runs of every process that shares the store.
///
/// Any thread may call any method. Each is atomic, and throws `Error` if the store fails. What a
/// method stores outlives its process; one marked durable also outlives a loss of power.
class Store {
 public:
  virtual ~Store() = default;

  /// Queues a run for any service to claim. Durable.
  virtual Admission enqueue(const Identity& identity, const RunLabel& label, const JobText& job,
                            const Notice& notice) = 0;
  /// Records a submission that can never start as a run that has ended. Durable.
  virtual Admission refuse(const Identity& identity, const RunLabel& label,
                           const Ending& ending) = 0;
  /// Records a run that this store's holder owns and starts at once.
  virtual void begin(const RunLabel& label, const JobText& job) = 0;
  /// Takes ownership of the oldest queued run whose name no running run has. Durable.
  virtual std::optional<RunLabel> claim() = 0;
  virtual JobText job_text(const std::string& run) = 0;

  virtual void record_progress(const std::string& run, const Counts& counts,
                               std::optional<int64_t> expected_rows,
                               std::span<const Notice> notices) = 0;
  /// Replaces the rows kept for `span`. Durable.
  virtual void keep_dirty(const std::string& run, const Span& span,
                          std::span<const DirtyRow> rows) = 0;
  /// Asks a queued or running run to stop.
  virtual void request_cancel(const std::string& run) = 0;
  /// Ends the run if its state is still `from`, and says whether it was. Durable.
  virtual bool end(const std::string& run, RunState from, const Ending& ending) = 0;

  virtual std::optional<RunRecord> find(const std::string& run) = 0;
  /// Newest first.
  virtual std::vector<RunRecord> recent(size_t limit) = 0;
  virtual int64_t count(RunState state) = 0;
  /// Runs that are recorded as running, but whose owner is gone.
  virtual std::vector<RunRecord> abandoned() = 0;
  /// In the order of the source.
  virtual std::vector<DirtyRow> dirty_rows(const std::string& run, size_t limit) = 0;

  /// The oldest notices. Of the holders that ask, one is their sender, and the others get none.
  virtual std::vector<Notice> unsent(size_t limit) = 0;
  virtual void mark_sent(std::span<const int64_t> sequences) = 0;
  virtual int64_t count_unsent() = 0;
};

}  // namespace sluice
