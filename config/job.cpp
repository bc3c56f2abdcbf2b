#include "config/job.hpp"

#include <algorithm>

#include "config/envelope.hpp"
#include "records/encoding.hpp"
#include "records/error.hpp"
#include "records/text.hpp"

namespace sluice {
namespace {

std::optional<int64_t> positive(const Section& section, std::string_view key) {
  const auto value = section.integer(key);
  return value > 0 ? value : std::nullopt;
}

/// DataX derives the channel count from a job's rate and a channel's, and throttles each channel.
/// Jobs keep that count, and the lower of the two limits binds the whole job.
Speed read_speed(const Section& job, const Section& each) {
  job.ignore({"throttle", "concurrent", "mbps", "batchSize"});
  each.ignore({"channel"});
  Speed speed{.bytes = positive(job, "byte"), .records = positive(job, "record")};
  const auto asked = job.integer("channel", -1, max_channels);
  if (asked.value_or(1) < 1 && !speed.bytes && !speed.records) {
    job.fail("channel", "must be 1 or more, unless `byte` or `record` sets a limit");
  }
  std::optional<int64_t> derived;
  const auto rates = {std::pair(&speed.bytes, positive(each, "byte")),
                      std::pair(&speed.records, positive(each, "record"))};
  for (const auto& [total, share] : rates) {
    if (*total && share) derived = std::min(derived.value_or(max_channels), **total / *share);
  }
  speed.channels = static_cast<int>(std::max<int64_t>(1, derived.value_or(asked.value_or(1))));
  for (const auto& [total, share] : rates) {
    if (share && *share <= total->value_or(INT64_MAX) / speed.channels)
      *total = *share * speed.channels;
  }
  return speed;
}

ErrorLimit read_error_limit(const Section& setting) {
  if (!setting.has_object("errorLimit")) {
    if (setting.has("errorLimit")) {
      setting.warn("errorLimit", R"(is ignored; it must be an object such as {"record": 10})");
    }
    return {};
  }
  const Section limit = setting.child("errorLimit");
  const auto records = limit.integer("record", 0);
  const auto fraction = limit.number("percentage", 0, 1);
  return {records, records ? std::nullopt : fraction};
}

Formats read_formats(const Section& column, const std::string& site_zone) {
  column.ignore({"locale"});
  Formats formats;
  const std::string zone_name = column.text("timeZone").value_or(site_zone);
  const auto zone = Zone::find(trim(zone_name));
  if (!zone) {
    column.fail("timeZone", "must be a zone such as Asia/Shanghai, UTC or GMT+8",
                "found " + excerpt(zone_name, 40));
  }
  formats.zone = *zone;
  formats.encoding = column.text("encoding").value_or(formats.encoding);
  column.check("encoding", [&] { return Transcoder(formats.encoding, "UTF-8"); });

  const auto pattern = [&](std::string_view key, const std::string& text) {
    return column.check(key, [&] { return DatePattern(text); });
  };
  // DataX's defaults, which jobs often repeat, must not drop a fraction of a second.
  const auto custom = [&](std::string_view key, std::string_view standard) {
    const auto text = column.text(key);
    if (!text || trim(*text).empty() || text == standard) return std::optional<DatePattern>();
    return std::optional(pattern(key, *text));
  };
  formats.datetime = custom("datetimeFormat", "yyyy-MM-dd HH:mm:ss");
  formats.date = custom("dateFormat", "yyyy-MM-dd");
  formats.time = custom("timeFormat", "HH:mm:ss");
  for (const std::string& text : column.texts("extraFormats")) {
    formats.extra.push_back(pattern("extraFormats", text));
  }
  return formats;
}

Retry read_retry(const Section& fail_over, const Section& setting) {
  constexpr int64_t day = 86'400;
  Retry retry{.pause_milliseconds = fail_over.integer("retryIntervalInMsec", 0, day * 1000)};
  retry.attempts = fail_over.integer("maxRetryTimes", 0).value_or(retry.attempts);
  retry.wait_milliseconds =
      fail_over.integer("maxWaitInMsec", 0, day * 1000).value_or(retry.wait_milliseconds);
  retry.stall_seconds = setting.integer("stallSeconds", 1, day).value_or(retry.stall_seconds);
  return retry;
}

Section read_content(const Section& job) {
  const auto content = job.children("content");
  if (content.empty()) job.fail("content", "is missing; it must list one {reader, writer}");
  if (content.size() > 1) {
    job.fail("content",
             "has several entries, of which DataX ran only the first; make each a job of its own");
  }
  if (!content[0].children("transformer").empty()) {
    content[0].fail("transformer",
                    "transformers are not supported yet; do their work in the reader's SQL");
  }
  return content[0];
}

}  // namespace

int64_t Retry::pause_after(int64_t failures) const {
  constexpr int64_t longest = 30'000;
  return pause_milliseconds.value_or(
      std::min(longest, int64_t{125} << std::min<int64_t>(failures, 10)));
}

JobFile read_job(std::string_view text, const std::string& origin, const Variables& variables,
                 const std::string& site_zone) {
  const Envelope envelope = read_envelope(text, origin, variables);
  const Section root = Section::parse(substitute(text, envelope.params, origin), origin);
  root.ignore({"id", "name", "params", "schedule", "entry"});
  if (!root.has("job")) root.fail("job", "is missing; it must hold `content` and `setting`");

  const Section job = root.child("job");
  job.ignore({"jobInfo"});
  const Section setting = job.child("setting");
  if (!trim(setting.text("keyVersion").value_or("")).empty()) {
    setting.fail("keyVersion",
                 "encrypted values are not supported yet; pass the password as a variable");
  }
  const Section content = read_content(job);

  const Section core = root.child("core");
  core.ignore({"dataXServer"});
  const Section container = core.child("container");
  container.ignore({"job", "taskGroup", "trace", "model"});
  const Section transport = core.child("transport");
  transport.ignore({"exchanger", "record"});
  const Section channel = transport.child("channel");
  channel.ignore({"class", "flowControlInterval", "capacity", "byteCapacity"});
  const Section collector = core.child("statistics").child("collector").child("plugin");
  collector.ignore({"taskClass"});

  JobSettings settings{
      .name = envelope.name,
      .speed = read_speed(setting.child("speed"), channel.child("speed")),
      .error_limit = read_error_limit(setting),
      .dry_run = setting.flag("dryRun").value_or(false),
      .verify = setting.flag("verify").value_or(false),
      .formats = read_formats(root.child("common").child("column"), site_zone),
      .retry = read_retry(container.child("task").child("failOver"), setting),
  };
  settings.dirty_rows_logged =
      collector.integer("maxDirtyNumber").value_or(settings.dirty_rows_logged);
  return {std::move(settings), root, content.child("reader"), content.child("writer")};
}

}  // namespace sluice
