#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

enum class Mismatch {
  Missing,  ///< In the source only.
  Extra,    ///< In the target only.
  Changed,  ///< On both sides under one key, with other values.
};

std::string_view to_string(Mismatch mismatch);

/// A row that differs. It quotes data, so it is for the job's owner only.
struct Difference {
  Mismatch mismatch = Mismatch::Missing;
  std::string target;
  std::string row;                   ///< Its key, or with no key its values.
  int64_t copies = 1;                ///< Rows that differ in this way and have this name.
  std::vector<std::string> columns;  ///< Those that differ, or that cannot be converted.
  std::string detail;
};

/// What a comparison of source and target found.
struct Verification {
  static constexpr int64_t named_of_each_mismatch = 20;

  int64_t source_rows = 0;
  int64_t target_rows = 0;
  int64_t missing = 0;
  int64_t extra = 0;
  int64_t changed = 0;
  int64_t superseded = 0;  ///< Source rows that the write mode gives up for another of their key.
  bool passed = true;      ///< Nothing differs, or nothing that the run did not expect.
  std::vector<Difference> named;

  int64_t& count(Mismatch mismatch);
  int64_t differing() const { return missing + extra + changed; }
  /// Whether `named` has room for one more.
  bool wants(Mismatch mismatch) const;
  Verification& operator+=(const Verification& other);
};

/// Such as `2 rows missing, 0 extra and 1 changed`, with no data.
std::string count_differences(const Verification& verification);

/// The named rows and the counts, as lines for the job's owner.
std::string describe(const Verification& verification);

}  // namespace sluice
