#include "service/supervision.hpp"

#include <mutex>
#include <utility>
#include <vector>

#include "service/bell.hpp"
#include "service/events.hpp"
#include "service/trouble.hpp"

namespace sluice {
namespace {

/// How stale the store's counts can be, and how soon a cancel request is seen.
constexpr std::chrono::milliseconds store_interval{100};

/// What a run has done since its supervisor last looked.
struct News {
  Progress progress;
  std::vector<Step> steps;
  bool finished = false;
};

/// Hands a run's news from the engine's shared thread, which must not wait for the store, to the
/// supervising one. Shared ownership lets a stuck Writer outlive the run.
class Recorder final : public RunObserver {
 public:
  Recorder(std::shared_ptr<Store> store, std::string run, std::shared_ptr<RunObserver> next)
      : store_(std::move(store)), run_(std::move(run)), next_(std::move(next)) {}

  News await_news() {
    bell_.wait(store_interval);
    const std::scoped_lock lock(mutex_);
    return {news_.progress, std::exchange(news_.steps, {}), news_.finished};
  }

  void on_step(Step step) override {
    next_->on_step(step);
    const std::scoped_lock lock(mutex_);
    news_.steps.push_back(step);
  }

  void on_plan(const std::string& plan) override { next_->on_plan(plan); }

  void on_warning(const std::string& warning) override { next_->on_warning(warning); }

  void on_progress(const Progress& progress) override {
    next_->on_progress(progress);
    const std::scoped_lock lock(mutex_);
    news_.progress = progress;
  }

  void keep_dirty(const Span& span, std::span<const DirtyRow> rows) override {
    store_->keep_dirty(run_, span, rows);
  }

  void on_finish(const Report& report) override {
    next_->on_finish(report);
    const std::scoped_lock lock(mutex_);
    news_.finished = true;
    bell_.ring();
  }

 private:
  std::shared_ptr<Store> store_;
  std::string run_;
  std::shared_ptr<RunObserver> next_;
  std::mutex mutex_;
  News news_;
  Bell bell_;
};

}  // namespace

Site make_site(const Settings& settings, Reach reach) {
  Site site{std::move(reach)};
  site.time_zone = settings.time_zone.value_or(site.time_zone);
  return site;
}

Report supervise(Engine& engine, const std::shared_ptr<Store>& store, const RunLabel& label,
                 LoadedJob job, RunOptions options, const std::stop_token& stop,
                 const std::function<void()>& on_events) {
  const auto recorder = std::make_shared<Recorder>(store, label.run, options.observer);
  options.run = label.run;
  options.observer = recorder;
  const Run run = engine.start(std::move(job), std::move(options));
  const std::stop_callback cancel_on_stop(stop, [&] { run.cancel(); });

  // The job goes on while the store is away; what could not be recorded waits for the next turn.
  Trouble recording("recording the progress of run " + label.run);
  Counts recorded;
  std::vector<Notice> events;
  News news;
  while (!news.finished) {
    news = recorder->await_news();
    if (label.hash) {
      for (const Step step : news.steps) events.push_back(step_event(label, to_string(step)));
    }
    recording.attempt([&] {
      if (const auto record = store->find(label.run); record && record->cancel_requested) {
        run.cancel();
      }
      if (events.empty() && news.progress.counts == recorded) return;
      store->record_progress(label.run, news.progress.counts, news.progress.expected_rows, events);
      recorded = news.progress.counts;
      if (!std::exchange(events, {}).empty() && on_events) on_events();
    });
  }
  return run.wait();
}

}  // namespace sluice
