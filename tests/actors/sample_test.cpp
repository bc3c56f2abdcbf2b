// What an interrupted run of each released version left behind must still resume.

#include <gtest/gtest.h>
#include <sqlite3.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "actors/engine.hpp"
#include "config/file.hpp"

namespace sluice {
namespace {

std::string sample(const std::string& name) {
  return read_document(SLUICE_SOURCE_DIR "/tests/actors/samples/" + name);
}

/// The first value of the script's last row.
std::string run_sql(const std::filesystem::path& file, const std::string& script) {
  sqlite3* database = nullptr;
  sqlite3_open(file.c_str(), &database);
  std::string last;
  const auto keep = [](void* into, int /*columns*/, char** values, char** /*names*/) {
    *static_cast<std::string*>(into) = values[0];
    return 0;
  };
  EXPECT_EQ(sqlite3_exec(database, script.c_str(), keep, &last, nullptr), SQLITE_OK);
  sqlite3_close(database);
  return last;
}

TEST(StoredRun, OfVersion1FillsItsGaps) {
  const auto folder =
      std::filesystem::temp_directory_path() / ("sluice-sample-" + std::to_string(getpid()));
  std::filesystem::create_directories(folder);
  run_sql(folder / "source.db",
          "CREATE TABLE src (id INTEGER PRIMARY KEY, v TEXT); WITH n(i) AS (SELECT 1 UNION SELECT "
          "i + 1 FROM n WHERE i < 7) INSERT INTO src SELECT i, 'v' || i FROM n");
  run_sql(folder / "target.db", sample("v1-target.sql"));
  const std::string job = R"({"job": {"content": [{
    "reader": {"name": "sqlitereader", "parameter": {"column": ["id", "v"],
      "connection": [{"jdbcUrl": ["jdbc:sqlite:${folder}/source.db"], "table": ["src"]}]}},
    "writer": {"name": "sqlitewriter", "parameter": {"column": ["*"], "preSql": ["DELETE FROM dst"],
      "connection": [{"jdbcUrl": "jdbc:sqlite:${folder}/target.db", "table": ["dst"]}]}}}]}})";

  Engine engine;
  const Report report = engine
                            .start({job, "job.json", {{"folder", folder}}, {}},
                                   {.journal = nlohmann::json::parse(sample("v1-journal.json"))})
                            .wait();
  EXPECT_EQ(report.error, "");
  EXPECT_EQ(report.counts.written, 7);
  EXPECT_EQ(run_sql(folder / "target.db", "SELECT group_concat(id) FROM dst"), "1,2,5,6,3,4,7");
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace sluice
