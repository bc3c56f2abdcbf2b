#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/sql/options.hpp"
#include "connectors/sql/read_back.hpp"
#include "connectors/sql/routing.hpp"
#include "records/text.hpp"

namespace sluice::sql {
namespace {

/// One target table of the job.
struct Output {
  Database* database = nullptr;
  std::string written;  ///< The name as the job wrote it.
  std::string place;
};

/// Where and how one dataset goes.
struct Destination {
  const Database* database = nullptr;
  std::unique_ptr<WritePlan> plan;
};

class Writer : public SinkWriter {
 public:
  explicit Writer(const std::vector<Destination>& destinations) : destinations_(destinations) {}

  void write(size_t dataset, const Batch& batch, Rows rows, Tally& tally) override {
    const Destination& destination = destinations_[dataset];
    if (database_ != destination.database) {
      loader_.reset();
      loader_ = destination.database->loader();
      database_ = destination.database;
    }
    loader_->write(*destination.plan, batch, rows, tally);
  }

  void commit(const Span& /*span*/, const Counts& /*counts*/) override { loader_->commit(); }

  void roll_back() override {
    if (loader_) loader_->roll_back();
  }

 private:
  const std::vector<Destination>& destinations_;
  const Database* database_ = nullptr;
  std::unique_ptr<Loader> loader_;
};

class SqlSink : public Sink {
 public:
  explicit SqlSink(WriterOptions options) : options_(std::move(options)) {
    for (const auto& connection : options_.connections) {
      for (const std::string& table : connection.tables)
        outputs_.push_back({connection.database.get(), table, connection.place});
    }
  }

  SinkLimits limits() const override { return options_.limits; }

  std::optional<size_t> width() const override {
    return options_.columns.empty() ? std::nullopt : std::optional(options_.columns.size());
  }

  std::vector<Load> inspect(const Context& context, const std::vector<Dataset>& datasets) override {
    for (const auto& connection : options_.connections) connection.database->set_context(context);
    if (outputs_.size() > 1 && outputs_.size() != datasets.size()) {
      throw Error(Fault::Invalid,
                  fmt::format("{}.connection: the writer has {} tables and the reader {} tables or "
                              "queries; give the writer one table, or one for each",
                              options_.place, outputs_.size(), datasets.size()));
    }
    for (const Dataset& dataset : datasets) {
      if (width() && width() != dataset.columns.size())
        throw width_mismatch(dataset.columns.size(), *width()).at(options_.place + ".column");
    }
    return plan(datasets, /*prepared=*/context.rows_only);
  }

  void prepare(const std::vector<Dataset>& datasets, std::vector<Load>& loads) override {
    run(options_.pre_sql, "preSql");
    if (std::ranges::any_of(options_.pre_sql, may_define))
      loads = plan(datasets, /*prepared=*/true);
    // The server may close a connection that idles through a long copy.
    connection_.release();
  }

  std::unique_ptr<SinkWriter> writer() const override {
    return std::make_unique<Writer>(destinations_);
  }

  void finish() override {
    run(options_.post_sql, "postSql");
    connection_.release();
  }

  std::optional<std::string> why_no_read_back() const override {
    return sql::why_no_read_back(options_);
  }

  ReadBack read_back(size_t dataset, const Load& load) override {
    const Output& output = outputs_[outputs_.size() > 1 ? dataset : 0];
    return sql::read_back(options_, connection_.use(*output.database), output.written, load);
  }

 private:
  /// A statement that does not name `@table` runs once on each connection.
  void run(const std::vector<std::string>& scripts, std::string_view key) {
    const Database* previous = nullptr;
    for (const Output& output : outputs_) {
      const bool first_here = std::exchange(previous, output.database) != output.database;
      for (size_t index = 0; index < scripts.size(); ++index) {
        const std::string script = replace_all(scripts[index], "@table", output.written);
        if (!first_here && script == scripts[index]) continue;
        within(fmt::format("{}.{}[{}]", options_.place, key, index),
               [&] { connection_.use(*output.database).execute(script); });
      }
    }
  }

  Effect effect_of_pre_sql(const Output& output) const {
    Effect effect = Effect::None;
    for (const std::string& script : options_.pre_sql) {
      effect = std::max(effect, effect_on(replace_all(script, "@table", output.written),
                                          parse_table_name(output.written).name));
    }
    return effect;
  }

  std::vector<Load> plan(const std::vector<Dataset>& datasets, bool prepared) {
    destinations_.clear();
    std::vector<Load> loads;
    std::optional<Table> table;
    for (size_t index = 0; index < datasets.size(); ++index) {
      const Output& output = outputs_[outputs_.size() > 1 ? index : 0];
      Database& database = connection_.use(*output.database);
      const TableName name = parse_table_name(output.written);
      Load& load = loads.emplace_back(Load{
          .target = output.written, .method = "settled after preSql, which may define the table"});
      within(output.place, [&] {
        load.location = database.locate(name);
        if (index < outputs_.size()) table = database.find_table(name);
      });
      const Effect effect = prepared ? Effect::None : effect_of_pre_sql(output);
      if (effect == Effect::Reshapes || (!table && effect == Effect::Creates)) continue;
      if (!table) {
        throw Error(Fault::Invalid, fmt::format("{}.table: {} has no table {}, or hides it from "
                                                "this account; create it first, or in preSql",
                                                output.place, database.address(), output.written));
      }
      within(options_.place + ".column",
             [&] { load.routes = route_columns(datasets[index], *table, options_.columns); });
      destinations_.push_back({&database, within(output.place + ".table", [&] {
                                 return plan_load(database, datasets[index], *table, load);
                               })});
    }
    return loads;
  }

  std::unique_ptr<WritePlan> plan_load(Database& database, const Dataset& dataset,
                                       const Table& table, Load& load) const {
    const bool new_ids = generates_ids(table, load.routes);
    auto plan = database.plan_write({table, load.routes, options_.mode, new_ids});
    for (auto& route : load.routes)
      route.to.type.empty_is_null = options_.empty_as_null || is_temporal(route.to.type.kind);
    load.method = plan->method;
    load.order_matters = plan->order_matters;
    if (new_ids) {
      load.order_matters = "the target generates ids";
    } else if (!load.order_matters && options_.mode != WriteMode::Insert &&
               !keys_stay_distinct(dataset, table, load.routes)) {
      load.order_matters = "two rows may have the same key in the target";
    }
    return plan;
  }

  WriterOptions options_;
  std::vector<Output> outputs_;
  std::vector<Destination> destinations_;  ///< By dataset, once every table exists.
  OneConnection connection_;
};

}  // namespace

std::unique_ptr<Sink> make_sink(WriterOptions options) {
  return std::make_unique<SqlSink>(std::move(options));
}

}  // namespace sluice::sql
