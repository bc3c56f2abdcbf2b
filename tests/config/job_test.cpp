#include "config/job.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "config/envelope.hpp"
#include "config/reach.hpp"
#include "records/text.hpp"

namespace sluice {
namespace {

namespace fs = std::filesystem;

/// A job with these members in `job.setting`, and at its top level.
std::string job_with(const std::string& setting, const std::string& top = "") {
  return "{" + top + (top.empty() ? "" : ",") + R"("job": {"setting": {)" + setting +
         R"(}, "content": [{"reader": {}, "writer": {}}]}})";
}

JobFile load(const std::string& text, const Variables& variables = {}) {
  return read_job(text, "job.json", variables, "UTC");
}

std::string refusal(const std::string& text, const Variables& variables = {}) {
  try {
    load(text, variables);
  } catch (const Error& error) {
    return error.fault() == Fault::Invalid ? error.full() : "the wrong kind of fault";
  }
  return "accepted";
}

TEST(Variables, AreReplacedByWholeNameInOnePass) {
  const Variables variables{
      {"dt", "A"},       {"dt2", "B"},         {"again", "$dt"}, {"empty", ""},
      {"odd", "\"\\\n"}, {"list", R"(a","b)"}, {"a.b", "C"},     {"object", R"(a",{"b":1},"c)"}};
  for (const auto& [text, filled] : std::vector<std::pair<std::string, std::string>>{
           {R"("$dt $dt2 ${dt}2 $dt3")", R"("A B A2 $dt3")"},
           {R"("${again}<${empty}>${a.b}")", R"("$dt<>C")"},
           {R"("v$version $.a $ ${ ${} $$dt")", R"("v$version $.a $ ${ ${} $A")"},
           {R"({"n": $dt})", R"({"n": A})"},
           {R"("${odd}")", R"("\"\\\n")"},
           {R"("\\${dt}" /* " ${no} */ // ${no})", R"("\\A" /* " ${no} */ // ${no})"},
           {R"("jdbc://${dt}")", R"("jdbc://A")"},
           {R"(["${list}"])", R"(["a","b"])"},
           {R"({"k": "${list}"})", R"({"k": "a\",\"b"})"},
           {R"(["x${list}"])", R"(["xa\",\"b"])"},
           {R"(["x\"${list}"])", R"(["x\"a\",\"b"])"},
           {R"(["${object}"])", R"(["a\",{\"b\":1},\"c"])"},
       }) {
    EXPECT_EQ(substitute(text, variables, "job.json"), filled);
  }
}

TEST(Variables, MayBePartOfANumberOrStandForMembers) {
  const std::string text = job_with(
      R"("speed": {"byte": ${n}000, "record": 1${n}$n}, "errorLimit": {"percentage": 0.${n}})",
      R"("params": {"n": 5})");
  const JobSettings settings = load(text).settings;
  EXPECT_EQ(settings.speed.bytes, 5000);
  EXPECT_EQ(settings.speed.records, 155);
  EXPECT_EQ(settings.error_limit.fraction, 0.5);
  EXPECT_EQ(load(text, {{"n", "7"}}).settings.speed.bytes, 7000);
  EXPECT_TRUE(load(job_with("${more}"), {{"more", R"("dryRun": true)"}}).settings.dry_run);
}

TEST(Envelope, CarriesAnyValueIntoTheJobUnchanged) {
  const std::vector<std::string> pieces{"\"", "\\", "$", "${v}", "$v", "\n", "//", "/*",
                                        "*/", "}",  "[", ",",    "汉", "a",  " ",  {'\0'}};
  std::mt19937 random(7);
  for (int round = 0; round < 500; ++round) {
    std::string value;
    while (random() % 8 != 0) value += pieces[random() % pieces.size()];
    const Envelope envelope{.id = "$v", .params = {{"v", value}}};
    const std::string text = with_envelope(
        job_with("", R"("name": "old", "params": {"w": 1}, "probe": "<${v}>")") + " // }",
        envelope);
    const Envelope back = read_envelope(text, "job.json");
    ASSERT_TRUE(back.id == envelope.id && !back.name && back.params == envelope.params) << text;
    ASSERT_EQ(load(text).root.text("probe"), "<" + value + ">");
  }
}

TEST(Envelope, FitsAnEmptyObjectAndKeepsLineNumbers) {
  const std::string text = with_envelope("{ // \"\n/* } */}\n", {.name = "n"});
  EXPECT_EQ(read_envelope(text, "job.json").name, "n");
  EXPECT_EQ(split(text, '\n').size(), 3);
  EXPECT_THROW(with_envelope("{}", {.params = {{"v", "\xFF"}}}), Error);
}

TEST(JobFile, AMistakeIsReportedWithItsPlace) {
  const auto column = [](const std::string& members) {
    return job_with("", R"("common": {"column": {)" + members + "}}");
  };
  for (const auto& [text, start] : std::vector<std::pair<std::string, std::string>>{
           {"", "line 1, column 1: not valid JSON"},
           {"{\r\n\"a\": 1,\r\n\"b\": ?}", "line 3, column 6: not valid JSON"},
           {"{}\n{}", "line 2, column 1: not valid JSON"},
           {{'{', '\0', '}', '\0'}, "holds NUL bytes"},
           {"[]", "must be a JSON object"},
           {"{\n\"a\": \"${day}\"}", "line 2: ${day} is not defined; give it with -p day=VALUE"},
           {R"({"jbo": {}})", "job: is missing; it must hold `content` and `setting` (is `jbo`"},
           {R"({"job": {"content": {}}})", "job.content: must be a list of objects"},
           {R"({"job": {"content": [{}, {}]}})", "job.content: has several entries"},
           {R"({"job": {"content": [{"transformer": [{}]}]}})", "job.content[0].transformer: "},
           {R"({"id": "a\nb"})", "id: must be 1 to 200 bytes"},
           {R"({"params": {"a": []}})", "params.a: must be one value"},
           {job_with(R"("keyVersion": "1")"), "job.setting.keyVersion: "},
           {job_with(R"("dryRun": 1)"), "job.setting.dryRun: must be true or false"},
           {job_with(R"("speed": {"channel": 2.5})"), "job.setting.speed.channel: must be a whole"},
           {job_with(R"("speed": {"channel": 257})"), "job.setting.speed.channel: must be a whole"},
           {job_with(R"("speed": {"channel": 0})"), "job.setting.speed.channel: must be 1 or more"},
           {job_with(R"("errorLimit": {"record": -1})"), "job.setting.errorLimit.record: "},
           {job_with(R"("errorLimit": {"percentage": "nan"})"),
            "job.setting.errorLimit.percentage"},
           {column(R"("timeZone": "Mars")"), "common.column.timeZone: must be a zone"},
           {column(R"("encoding": "GBK//IGNORE")"), "common.column.encoding: must name"},
           {column(R"("extraFormats": ["EEE"])"), "common.column.extraFormats: `E` is not"},
       }) {
    const std::string expected = "job.json: " + start;
    EXPECT_EQ(refusal(text).substr(0, expected.size()), expected);
  }
}

TEST(JobFile, SizeAndNestingAreLimited) {
  const auto nested = [](size_t levels) {
    return job_with("",
                    R"("entry": )" + std::string(levels - 1, '[') + std::string(levels - 1, ']'));
  };
  EXPECT_EQ(refusal(nested(max_document_depth)), "accepted");
  EXPECT_EQ(refusal(nested(max_document_depth + 1)),
            "job.json: is nested deeper than the limit of 32 levels");
  const std::string too_large = "job.json: is larger than the limit of 1 MiB";
  std::string text = job_with("");
  text.resize(max_document_bytes, ' ');
  EXPECT_EQ(refusal(text), "accepted");
  EXPECT_EQ(refusal(text + ' '), too_large);
  EXPECT_EQ(refusal(R"({"a": "$v$v"})", {{"v", std::string(max_document_bytes / 2, 'x')}}),
            too_large);
}

TEST(JobFile, NoSyntaxErrorQuotesAPassword) {
  const std::string text = R"({"password": "hunter2hunter2", "next": 1})";
  for (size_t at = 0; at < text.size(); ++at) {
    for (const char* damage : {"", "\"", "\\", "\n", "\xFF", "'", " - ", "/*"}) {
      const std::string message = refusal(std::string(text).replace(at, 1, damage));
      ASSERT_EQ(message.find("hunter"), std::string::npos) << message;
    }
  }
}

TEST(JobFile, SecretsAreHiddenOnceRead) {
  const Section root =
      Section::parse(R"({"a": "hunter2", "b": "hunter2-long", "hunter2": 1})", "f");
  root.secret("a");
  root.secret("b");
  EXPECT_EQ(root.secrets().hide("hunter2-long, hunter2"), "***, ***");
  EXPECT_EQ(root.warnings(), std::vector<std::string>{"f: ***: unknown key, ignored"});
  try {
    root.integer("a");
    ADD_FAILURE() << "accepted";
  } catch (const Error& error) {
    EXPECT_EQ(error.full(), R"(f: a: must be a whole number: found "***")");
  }
}

TEST(JobFile, AnUnknownKeyIsAWarningThatNamesTheNearestKnownOne) {
  const JobFile job = load(job_with(R"("speed": {"chanel": 4, "throttle": true, "zzzzzzz": 1})"));
  EXPECT_EQ(job.root.warnings(),
            (std::vector<std::string>{
                "job.json: job.setting.speed.chanel: unknown key, ignored; did you mean `channel`?",
                "job.json: job.setting.speed.zzzzzzz: unknown key, ignored"}));
}

TEST(JobFile, TakesAByteOrderMarkCommentsAndLooseTypes) {
  const JobFile job = load(
      "\xEF\xBB\xBF// A job\r\n" +
      job_with(R"("speed": {"channel": 1, "channel": "3", "byte": ""}, "dryRun": "TRUE" /* ! */)",
               R"("long": 123456789012345678901.50, "one": "a", "none": null)") +
      "\r\n");
  EXPECT_EQ(job.settings.speed.channels, 3);
  EXPECT_FALSE(job.settings.speed.bytes);
  EXPECT_TRUE(job.settings.dry_run);
  EXPECT_EQ(job.root.text("long"), "123456789012345678901.50");
  EXPECT_EQ(job.root.texts("one"), std::vector<std::string>{"a"});
  EXPECT_FALSE(job.root.has("none"));
}

TEST(JobFile, SpeedKeepsDataXsChannelCountAndTheLowerLimit) {
  struct Example {
    std::string job;
    std::string each_channel;
    int channels;
    int64_t bytes;
  };
  for (const auto& [job, each_channel, channels, bytes] : std::vector<Example>{
           {"", "", 1, 0},
           {R"("channel": 0, "byte": 10, "record": -1)", "", 1, 10},
           {R"("channel": 3, "byte": 1000)", "", 3, 1000},
           {R"("channel": 3)", R"("byte": 100)", 3, 300},
           {R"("channel": 9, "byte": 250)", R"("byte": 100)", 2, 200},
           {R"("byte": 50)", R"("byte": 100)", 1, 50},
           {R"("byte": 900, "record": 20)", R"("byte": 100, "record": 10)", 2, 200},
           {R"("byte": 9000)", R"("byte": 1)", max_channels, max_channels},
           {R"("channel": 2)", R"("byte": 9223372036854775807)", 2, 0},
       }) {
    const Speed speed =
        load(job_with(R"("speed": {)" + job + "}",
                      R"("core": {"transport": {"channel": {"speed": {)" + each_channel + "}}}}"))
            .settings.speed;
    EXPECT_EQ(speed.channels, channels) << job;
    EXPECT_EQ(speed.bytes.value_or(0), bytes) << job;
  }
}

TEST(JobFile, ARecordLimitWinsOverAPercentage) {
  const ErrorLimit limit =
      load(job_with(R"("errorLimit": {"record": 0, "percentage": 0.02})")).settings.error_limit;
  EXPECT_EQ(limit.records, 0);
  EXPECT_FALSE(limit.fraction);
}

TEST(JobFile, DefaultAndBlankPatternsLeaveTheStandardSpelling) {
  const Formats formats =
      load(job_with("", R"("common": {"column": {"datetimeFormat": "yyyy-MM-dd HH:mm:ss",
                                                 "dateFormat": "", "timeFormat": "HHmm"}})"))
          .settings.formats;
  EXPECT_FALSE(formats.datetime);
  EXPECT_FALSE(formats.date);
  EXPECT_TRUE(formats.time);
  EXPECT_EQ(formats.zone.name(), "UTC");
}

TEST(Reach, NoPathOrLinkLeadsOutsideTheRoots) {
  std::string name = testing::TempDir() + "reach-XXXXXX";
  const fs::path top = fs::canonical(mkdtemp(name.data()));
  const fs::path root = top / "root";
  fs::create_directories(root / "sub");
  fs::create_directory(top / "root2");
  fs::create_directory_symlink(top / "root2", root / "out");
  fs::create_directory_symlink(root / "sub", root / "in");
  fs::create_symlink(top / "absent", root / "dangling");
  fs::create_symlink("loop", root / "loop");

  const Reach reach = Reach::only({root / ""});
  for (const char* path : {"sub/f", "in/f", "sub/../sub/./f", "new/../in/f", "../root/sub/f"}) {
    EXPECT_EQ(reach.file(path).string(), (root / "sub/f").string()) << path;
  }
  for (const fs::path& path : std::vector<fs::path>{
           "", "..", "../root2/f", top / "f", "out/f", "out/../f", "new/../out/f", "new/../../f",
           "dangling", "dangling/f", "loop", std::string("f\0g", 3)}) {
    EXPECT_THROW(reach.file(path), Error) << path;
  }
  EXPECT_THROW(Reach::only({}).file(root / "f"), Error);
  EXPECT_EQ(Reach::anywhere().file(root / "out/f").string(), (top / "root2/f").string());
  fs::remove_all(top);
}

TEST(Envelope, FillsVariablesIntoItsLabels) {
  const Envelope envelope = read_envelope(
      R"({"id": "orders-${day}", "name": "$table", "params": {"day": "1", "table": "t"}})",
      "job.json", {{"day", "2"}});
  EXPECT_EQ(envelope.id, "orders-2");
  EXPECT_EQ(envelope.name, "t");
}

}  // namespace
}  // namespace sluice
