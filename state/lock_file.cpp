#include "state/lock_file.hpp"

#include <fcntl.h>

#include <cerrno>

namespace sluice {
namespace {

struct flock one_byte(short type, int64_t offset) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

}  // namespace

LockFile::LockFile(const std::filesystem::path& path) : file_(path, O_RDWR | O_CREAT) {}

void LockFile::lock(int64_t number) const {
  auto range = one_byte(F_WRLCK, number);
  if (::fcntl(file_.descriptor(), F_OFD_SETLKW, &range) != 0) file_.fail("lock");
}

bool LockFile::try_lock(int64_t number) const {
  auto range = one_byte(F_WRLCK, number);
  if (::fcntl(file_.descriptor(), F_OFD_SETLK, &range) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) file_.fail("lock");
  return false;
}

void LockFile::unlock(int64_t number) const {
  auto range = one_byte(F_UNLCK, number);
  if (::fcntl(file_.descriptor(), F_OFD_SETLK, &range) != 0) file_.fail("unlock");
}

bool LockFile::held_by_another(int64_t number) const {
  auto range = one_byte(F_WRLCK, number);
  if (::fcntl(file_.descriptor(), F_OFD_GETLK, &range) != 0) file_.fail("inspect");
  return range.l_type != F_UNLCK;
}

}  // namespace sluice
