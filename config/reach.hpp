#pragma once

#include <filesystem>
#include <optional>
#include <vector>

namespace sluice {

/// What a job may touch on the machine that runs it.
class Reach {
 public:
  /// For a job run by its owner: whatever the process may touch.
  static Reach anywhere() { return {}; }
  /// For a job sent to a service: only files under `roots`, and not the standard output.
  static Reach only(const std::vector<std::filesystem::path>& roots);

  bool confined() const { return roots_.has_value(); }

  /// The absolute path, with links resolved, at which to open `path`. When confined, a relative
  /// path starts at the first root, and one that leads outside the roots throws `Error`.
  std::filesystem::path file(const std::filesystem::path& path) const;

 private:
  std::optional<std::vector<std::filesystem::path>> roots_;
};

}  // namespace sluice
