#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace sluice {

/// The rules that tie a wall clock to instants. All times are in microseconds.
class Zone {
 public:
  /// Gives the seconds east of UTC at a Unix time in seconds.
  using Rules = std::function<int(int64_t)>;

  Zone(std::string name, Rules rules) : name_(std::move(name)), rules_(std::move(rules)) {}
  static Zone fixed(std::string name, int offset);
  /// A name of the tz database, or an offset such as `GMT+8`, `UTC+8` or `+08:00`.
  static std::optional<Zone> find(std::string_view name);

  const std::string& name() const { return name_; }
  int offset_at(int64_t instant) const;
  int64_t to_wall(int64_t instant) const;

  struct Reading {
    int64_t instant = 0;    ///< The earlier one, if the clock read the same twice.
    bool repeated = false;  ///< The clock was set back over this reading.
  };
  /// Nothing if the clock skipped `wall`.
  std::optional<Reading> to_instant(int64_t wall) const;

 private:
  std::string name_;
  Rules rules_;
};

}  // namespace sluice
