#include "monitoring/metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <array>
#include <map>
#include <mutex>
#include <vector>

namespace sluice {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;
using prometheus::Histogram;

/// A counter that follows one figure of a run's progress.
struct Total {
  const char* name;
  const char* help;
  double (*of)(const Progress&);
};

template <int64_t Counts::* Member>
double count_of(const Progress& progress) {
  return static_cast<double>(progress.moved.*Member);
}

constexpr std::array<Total, 9> totals{{
    {"sluice_records_read_total", "Rows read: written, skipped, filtered or dirty.",
     [](const Progress& progress) { return static_cast<double>(progress.moved.read()); }},
    {"sluice_records_written_total", "Rows committed to the target.", count_of<&Counts::written>},
    {"sluice_records_skipped_total", "Rows left out by insert ignore.", count_of<&Counts::skipped>},
    {"sluice_records_filtered_total", "Rows dropped by a transformer.",
     count_of<&Counts::filtered>},
    {"sluice_records_dirty_total", "Rows that the target could not take.",
     count_of<&Counts::dirty>},
    {"sluice_records_adjusted_total", "Rows in which a rule changed a value.",
     count_of<&Counts::adjusted>},
    {"sluice_bytes_read_total", "Bytes of values read.", count_of<&Counts::bytes>},
    {"sluice_reader_wait_seconds_total", "Time that Readers waited for the target.",
     [](const Progress& progress) { return progress.reader_wait_seconds; }},
    {"sluice_writer_wait_seconds_total", "Time that Writers waited for the source.",
     [](const Progress& progress) { return progress.writer_wait_seconds; }},
}};

}  // namespace

struct Metrics::JobSeries {
  std::vector<Counter*> totals;
  std::map<Outcome, Counter*> ended;
  Gauge* queued_batches = nullptr;
  Histogram* duration = nullptr;
};

struct Metrics::Families {
  explicit Families(size_t max_names) : max_job_names(max_names) {}

  // The registry returns the family that it already has under a name.
  Family<Counter>& counters(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }
  Family<Gauge>& gauges(const char* name, const char* help) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  }

  JobSeries add_series(const std::string& job_name) {
    // Not `job`, which Prometheus keeps for the scrape's own name.
    const prometheus::Labels labels{{"job_name", job_name}};
    JobSeries series;
    for (const Total& total : totals) {
      series.totals.push_back(&counters(total.name, total.help).Add(labels));
    }
    for (const Outcome outcome : {Outcome::Succeeded, Outcome::Failed, Outcome::Cancelled}) {
      series.ended[outcome] =
          &counters("sluice_runs_ended_total", "Runs that this process ran to an end.")
               .Add({{"job_name", job_name}, {"status", std::string(to_string(outcome))}});
    }
    series.queued_batches =
        &gauges("sluice_mailbox_batches", "Batches sent to Writers and not yet settled.")
             .Add(labels);
    series.duration =
        &prometheus::BuildHistogram()
             .Name("sluice_run_duration_seconds")
             .Help("Time from a run's start to its end.")
             .Register(registry)
             .Add(labels, Histogram::BucketBoundaries{0.1, 0.5, 2, 10, 60, 300, 1800, 7200, 28800});
    return series;
  }

  const JobSeries& series_of(const std::string& job_name) {
    const std::scoped_lock lock(mutex);
    if (const auto found = named.find(job_name); found != named.end()) return found->second;
    if (named.size() < max_job_names) return named[job_name] = add_series(job_name);
    if (!other) other = add_series("(other)");
    return *other;
  }

  prometheus::Registry registry;
  const size_t max_job_names;
  const JobSeries unnamed = add_series("(unnamed)");
  std::mutex mutex;
  std::map<std::string, JobSeries> named;
  std::optional<JobSeries> other;
};

void Metrics::Meter::update(const Progress& progress) {
  for (size_t index = 0; index < totals.size(); ++index) {
    series_->totals[index]->Increment(totals[index].of(progress) - totals[index].of(counted_));
  }
  const auto change = static_cast<double>(progress.queued_batches - counted_.queued_batches);
  series_->queued_batches->Increment(change);
  counted_ = progress;
}

void Metrics::Meter::finish(const Report& report) {
  Progress last = counted_;
  last.queued_batches = 0;
  update(last);
  series_->ended.at(report.status)->Increment();
  series_->duration->Observe(report.seconds);
}

Metrics::Metrics(size_t max_job_names) : families_(std::make_unique<Families>(max_job_names)) {}

Metrics::~Metrics() = default;

Metrics::Meter Metrics::meter(const std::optional<std::string>& job_name) {
  return Meter(job_name ? families_->series_of(*job_name) : families_->unnamed);
}

void Metrics::count_submission(std::string_view verdict) {
  families_->counters("sluice_submissions_total", "Messages taken in, by what became of them.")
      .Add({{"verdict", std::string(verdict)}})
      .Increment();
}

void Metrics::set_runs(std::string_view state, int64_t count) {
  families_->gauges("sluice_runs", "Runs in the state store.")
      .Add({{"state", std::string(state)}})
      .Set(static_cast<double>(count));
}

void Metrics::set_unsent_events(int64_t count) {
  families_->gauges("sluice_outbox_messages", "Events and dead letters that Kafka has yet to take.")
      .Add({})
      .Set(static_cast<double>(count));
}

void Metrics::set_consumer_lag(int64_t messages) {
  families_->gauges("sluice_consumer_lag", "Jobs waiting in this process's Kafka partitions.")
      .Add({})
      .Set(static_cast<double>(messages));
}

std::string Metrics::text() const {
  return prometheus::TextSerializer().Serialize(families_->registry.Collect());
}

}  // namespace sluice
