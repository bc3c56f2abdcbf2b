#include "config/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "config/section.hpp"
#include "records/error.hpp"

namespace sluice {

File::File(std::filesystem::path path, int flags, mode_t mode)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) fail((flags & O_ACCMODE) == O_RDONLY ? "read" : "write");
}

File::~File() { ::close(descriptor_); }

std::string File::read(size_t limit) const {
  std::string bytes;
  std::array<char, 16384> buffer{};
  while (bytes.size() <= limit) {
    const ssize_t count = ::read(descriptor_, buffer.data(), buffer.size());
    if (count < 0) fail("read");
    if (count == 0) return bytes;
    bytes.append(buffer.data(), static_cast<size_t>(count));
  }
  throw Error(Fault::Invalid,
              fmt::format("{}: is larger than the limit of {} bytes", path_.string(), limit));
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0) fail("write");
    bytes.remove_prefix(static_cast<size_t>(count));
  }
}

void File::sync() const {
  if (::fsync(descriptor_) != 0) fail("write");
}

void File::fail(std::string_view action) const {
  const std::string reason = std::generic_category().message(errno);
  throw Error(Fault::Invalid, fmt::format("cannot {} {}: {}", action, path_.string(), reason));
}

std::string read_document(const std::filesystem::path& path) {
  return File(path, O_RDONLY).read(max_document_bytes);
}

std::string read_secret(const std::filesystem::path& path) {
  const std::string text = read_document(path);
  return text.substr(0, text.find_first_of("\r\n"));
}

}  // namespace sluice
