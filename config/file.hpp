#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace sluice {

/// An open file. Failures throw `Error`, with the path and the system's reason.
class File {
 public:
  /// `flags` and `mode` are those of open(2).
  File(std::filesystem::path path, int flags, mode_t mode = 0600);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }
  /// The rest of the file, which may be a pipe. Fails if that is more than `limit` bytes.
  std::string read(size_t limit) const;
  void write(std::string_view bytes) const;
  void sync() const;
  /// Reports `errno` as the reason why `action` failed.
  [[noreturn]] void fail(std::string_view action) const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

/// The text of a job or settings file, within `max_document_bytes`.
std::string read_document(const std::filesystem::path& path);

/// The first line of a file that holds a password or a key.
std::string read_secret(const std::filesystem::path& path);

}  // namespace sluice
