#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/mysql/row_session.hpp"
#include "connectors/mysql/row_text.hpp"

namespace sluice::mysql {

/// The fast path: `LOAD DATA LOCAL` from memory. It turns errors into warnings, so a load is kept
/// only if every warning is accounted for.
class BulkWriter {
 public:
  explicit BulkWriter(RowSession& session) : session_(session) {}

  /// False, with nothing counted and the transaction rolled back, if the batch is in any doubt.
  bool write(const WritePlan& plan, const RowText& text, Rows rows, Tally& tally);

 private:
  struct Refusal {
    RowIndex row;
    ServerError error;
  };
  using Refusals = std::vector<Refusal>;

  bool load_clean(const WritePlan& plan, const RowText& text, Rows rows);
  std::optional<Refusals> load_marked(const WritePlan& plan, const RowText& text, Rows rows);
  bool read_refusals(Rows rows, Refusals& refusals);
  bool send(const WritePlan& plan, const RowText& text, Rows rows, bool marked);

  RowSession& session_;
  std::string staged_;
  bool expects_refusals_ = false;
};

}  // namespace sluice::mysql
