#pragma once

#include <string>
#include <vector>

#include "records/batch.hpp"
#include "records/formats.hpp"
#include "records/types.hpp"

namespace sluice {

/// Why one row of a batch is dirty.
struct Rejection {
  RowIndex row = 0;
  std::string column;  ///< These three are as in `DirtyRow`.
  std::string reason;
  std::string detail;
};

/// A batch in the target's columns and types.
struct ConvertedBatch {
  Batch batch;                        ///< Rejected rows keep their places.
  std::vector<Rejection> rejections;  ///< One for each dirty row, in order.
  std::vector<RowIndex> clean;        ///< The other rows.
  std::vector<bool> adjusted;         ///< By row; never a rejected one.
};

/// The one step between what a Reader gives and what a Writer wants. Any thread may use it.
class Conversion {
 public:
  struct Route {
    size_t input = 0;  ///< The position of `from` in the source's batch.
    Column from;
    Column to;
  };

  /// Throws `Error` if a route joins types that never convert.
  Conversion(std::vector<Route> routes, Formats formats);

  ConvertedBatch apply(const Batch& source) const;

  const std::vector<Route>& routes() const { return routes_; }
  /// What the route does to values, for the plan.
  std::string describe(const Route& route) const;

 private:
  std::vector<Route> routes_;
  Formats formats_;
};

/// Whether values that differ in `from` still differ, by the target's comparison, in `to`.
bool keeps_distinct(const ColumnType& from, const ColumnType& to);

}  // namespace sluice
