#pragma once

#include <cstdint>
#include <filesystem>

#include "config/file.hpp"

namespace sluice {

/// Numbered locks between processes, each one byte of an empty file.
///
/// The kernel frees a holder's locks however it ends, so a lock proves that its holder lives. A
/// process id would not: it is reused, and means nothing in another container.
class LockFile {
 public:
  explicit LockFile(const std::filesystem::path& path);

  void lock(int64_t number) const;
  /// True also if this object holds the lock already.
  bool try_lock(int64_t number) const;
  void unlock(int64_t number) const;
  bool held_by_another(int64_t number) const;

 private:
  File file_;
};

}  // namespace sluice
