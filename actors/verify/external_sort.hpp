#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

/// Sorts any number of short byte strings in bounded memory. What does not fit goes to a file in
/// `$TMPDIR` that has no name, and so never outlives the process.
class ExternalSort {
 public:
  using Visit = std::function<void(std::string_view)>;

  ExternalSort(size_t memory_bytes, std::stop_token stop);
  ~ExternalSort();

  void add(std::string_view record);
  /// Visits every record in order. Call it once.
  void drain(const Visit& visit);

 private:
  /// A sorted part of the file.
  struct Stretch {
    int64_t start = 0;
    int64_t end = 0;
  };
  class Scratch;
  class StretchReader;

  void drain_memory(const Visit& visit);
  /// Adds to the file, as one stretch, the records that `produce` visits.
  void spill(const std::function<void(const Visit&)>& produce);
  /// Consumes the first `count` stretches.
  void merge(size_t count, const Visit& visit);

  size_t memory_bytes_;
  std::stop_token stop_;
  std::string bytes_;
  std::vector<std::string_view> records_;  ///< Into `bytes_`, which never moves while they exist.
  std::unique_ptr<Scratch> scratch_;
  std::deque<Stretch> stretches_;
};

}  // namespace sluice
