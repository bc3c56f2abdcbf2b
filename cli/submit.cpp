#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/process.hpp"
#include "config/envelope.hpp"
#include "config/file.hpp"
#include "records/error.hpp"
#include "service/submission.hpp"
#include "service/supervision.hpp"

namespace sluice {

ExitStatus submit_command(const JobOptions& options, const SubmitOptions& submit) {
  const std::string fresh_id = new_run_id();
  return report_on(options, fresh_id, [&] {
    const Settings settings = load_kafka_settings(options.settings);
    const std::string original = read_document(options.path);
    Envelope envelope = read_envelope(original, options.path, options.variables);
    if (submit.id) envelope.id = submit.id;
    if (submit.name) envelope.name = submit.name;
    const auto history = !submit.wait  ? Submission::History::Ignored
                         : envelope.id ? Submission::History::Unknown
                                       : Submission::History::None;
    const std::string id = envelope.id.value_or(fresh_id);
    envelope.id = id;
    const std::string text = with_envelope(original, envelope);

    // Here a mistake can be shown in full, which an event may not do.
    const LoadedJob job(text, options.path, {}, make_site(settings, Reach::anywhere()));
    for (const std::string& warning : job.warnings()) print_note("warning: " + warning);

    const std::stop_token stop = stop_on_signals();
    const Submission submission(settings.kafka, id, text, history, stop);
    print_result(id + "\n");
    if (!submit.wait) return Report{.run = id, .status = Outcome::Succeeded};

    print_note("Sent as " + submission.position().to_string() + "; waiting for a service");
    const auto report = submission.await_report(
        [](const std::string& stage) { print_note("step: " + stage); }, stop);
    if (!report) throw Error(Fault::Cancelled, "stopped waiting; run " + id + " goes on");
    print_report(*report);
    return *report;
  });
}

}  // namespace sluice
