#include "service/intake.hpp"

#include <fmt/core.h>

#include "config/envelope.hpp"
#include "config/section.hpp"
#include "monitoring/log.hpp"
#include "service/endings.hpp"
#include "service/events.hpp"
#include "state/crypto.hpp"

namespace sluice {
namespace {

/// Offsets start again when a topic is recreated, so the place alone would not do.
Identity identity_of_record(const kafka::Record& record, const std::string& hash) {
  return {fmt::format("record:{}:{}:{}", record.position.to_string(), record.timestamp, hash),
          hash};
}

/// Fills in the label's id, name and fingerprint. Returns the refusal if the job is invalid.
std::optional<Report> examine(const std::string& text, const Site& site, RunLabel& label) {
  try {
    const Envelope envelope = read_envelope(text, label.origin);
    label.id = envelope.id;
    label.name = envelope.name;
    const Section root =
        Section::parse(substitute(text, {}, label.origin, Undefined::Skip), label.origin);
    if (root.has("schedule")) {
      root.fail("schedule", "schedules are not supported yet; send the job each time it is due");
    }
    label.fingerprint = LoadedJob(text, label.origin, {}, site).fingerprint();
    return std::nullopt;
  } catch (const std::exception& error) {
    return failure_report(label.run, error);
  }
}

void note_repeat(ServiceContext& context, const RunLabel& label) {
  log_info(label.origin + " was taken in before, and is ignored");
  context.metrics.count_submission("repeated");
}

/// A refusal is a run of its own. It leaves the job's id free, or to the run that has it.
void refuse(ServiceContext& context, const kafka::Record& record, const RunLabel& label,
            Report report) {
  report.refused = true;
  Ending ending = ending_of(label, report);
  ending.notices.push_back(dead_letter(label, record.position, report));
  if (context.store->refuse(identity_of_record(record, *label.hash), label, ending) !=
      Admission::New) {
    note_repeat(context, label);
    return;
  }
  log_warning(fmt::format("run {} is refused: {}", label.run, report.error));
  context.metrics.count_submission("refused");
  context.notice_posted.ring();
}

}  // namespace

void take_in(ServiceContext& context, const kafka::Record& record) {
  const std::string hash = sha256_hex(record.body);
  RunLabel label{.run = new_run_id(), .origin = record.position.to_string(), .hash = hash};
  if (const auto refusal = examine(record.body, context.site, label)) {
    refuse(context, record, label, *refusal);
    return;
  }

  RunLabel queued = label;
  queued.run = label.id.value_or(label.run);
  const Identity identity =
      label.id ? Identity{"id:" + *label.id, hash} : identity_of_record(record, hash);
  const JobText job{.text = record.body,
                    .time_zone = context.site.time_zone,
                    .roots = context.settings.file_roots};
  switch (context.store->enqueue(identity, queued, job, queued_event(queued))) {
    case Admission::New:
      log_info(fmt::format("run {} is queued, from {}", queued.run, queued.origin));
      context.metrics.count_submission("queued");
      context.run_claimable.ring();
      context.notice_posted.ring();
      break;
    case Admission::Repeat: note_repeat(context, label); break;
    case Admission::Conflict:
      refuse(context, record, label,
             {.run = label.run,
              .error = label.origin + ": id: belongs to another job; give this one a new id"});
      break;
  }
}

}  // namespace sluice
