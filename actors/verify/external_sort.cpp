#include "actors/verify/external_sort.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <queue>
#include <random>
#include <utility>

#include "config/file.hpp"
#include "connectors/stop.hpp"
#include "records/error.hpp"

namespace sluice {
namespace {

constexpr size_t block_bytes = size_t{64} << 10;
using Length = uint32_t;

std::filesystem::path new_scratch_path() {
  const char* folder = secure_getenv("TMPDIR");
  std::random_device random;
  return std::filesystem::path(folder != nullptr && *folder != '\0' ? folder : "/tmp") /
         ("sluice-verify-" + std::to_string(random()) + std::to_string(random()));
}

}  // namespace

/// Records, each after its length.
class ExternalSort::Scratch {
 public:
  explicit Scratch(const std::filesystem::path& path) : file_(path, O_RDWR | O_CREAT | O_EXCL) {
    unlink(path.c_str());
  }

  void append(std::string_view record) {
    const auto length = static_cast<Length>(record.size());
    pending_.append(reinterpret_cast<const char*>(&length), sizeof length).append(record);
    if (pending_.size() >= block_bytes) flush();
  }

  /// Gives the size of the file.
  int64_t flush() {
    file_.write(pending_);
    size_ += std::ssize(pending_);
    pending_.clear();
    return size_;
  }

  /// Moves up to `bytes` from the start of `stretch` to the end of `out`.
  void read(Stretch& stretch, size_t bytes, std::string& out) const {
    const int64_t size = std::min(static_cast<int64_t>(bytes), stretch.end - stretch.start);
    out.resize(out.size() + size);
    if (pread(file_.descriptor(), &*(out.end() - size), size, stretch.start) != size)
      file_.fail("read");
    stretch.start += size;
  }

 private:
  File file_;
  std::string pending_;
  int64_t size_ = 0;
};

class ExternalSort::StretchReader {
 public:
  StretchReader(const Scratch& scratch, Stretch stretch) : scratch_(scratch), left_(stretch) {}

  /// False at the stretch's end.
  bool advance() {
    if (used_ == block_.size() && left_.start == left_.end) return false;
    Length length = 0;
    take(sizeof length).copy(reinterpret_cast<char*>(&length), sizeof length);
    record_ = take(length);
    return true;
  }

  std::string_view record() const { return record_; }

 private:
  std::string_view take(size_t bytes) {
    if (block_.size() - used_ < bytes) {
      block_.erase(0, std::exchange(used_, 0));
      scratch_.read(left_, std::max(bytes, block_bytes) - block_.size(), block_);
    }
    return std::string_view(block_).substr(std::exchange(used_, used_ + bytes), bytes);
  }

  const Scratch& scratch_;
  Stretch left_;
  std::string block_;
  size_t used_ = 0;
  std::string_view record_;
};

ExternalSort::ExternalSort(size_t memory_bytes, std::stop_token stop)
    : memory_bytes_(memory_bytes), stop_(std::move(stop)) {}

ExternalSort::~ExternalSort() = default;

void ExternalSort::add(std::string_view record) {
  const size_t held = bytes_.size() + (records_.size() * sizeof(std::string_view));
  if (!records_.empty() && held + record.size() > memory_bytes_)
    spill([this](const Visit& visit) { drain_memory(visit); });
  if (records_.empty()) bytes_.reserve(std::max(memory_bytes_, record.size()));
  records_.push_back(std::string_view(bytes_.append(record)).substr(bytes_.size() - record.size()));
}

void ExternalSort::drain(const Visit& visit) {
  if (!scratch_) {
    drain_memory(visit);
    return;
  }
  spill([this](const Visit& keep) { drain_memory(keep); });
  bytes_.shrink_to_fit();
  const size_t widest = std::max<size_t>(2, memory_bytes_ / block_bytes);
  while (stretches_.size() > widest) spill([&](const Visit& keep) { merge(widest, keep); });
  merge(stretches_.size(), visit);
}

void ExternalSort::drain_memory(const Visit& visit) {
  // A merge sort, since rows often come as a few long runs in key order.
  std::ranges::stable_sort(records_);
  for (const std::string_view record : records_) visit(record);
  records_.clear();
  bytes_.clear();
}

void ExternalSort::spill(const std::function<void(const Visit&)>& produce) {
  try {
    if (!scratch_) scratch_ = std::make_unique<Scratch>(new_scratch_path());
    const int64_t start = scratch_->flush();
    produce([this](std::string_view record) { scratch_->append(record); });
    stretches_.push_back({start, scratch_->flush()});
  } catch (const Error& error) {
    throw_if_stopped(stop_);
    // `File` blames the job, which is not at fault here.
    throw Error(Fault::Failed, error.what()).at("sorting the rows that differ, in $TMPDIR");
  }
}

void ExternalSort::merge(size_t count, const Visit& visit) {
  const auto later = [](const StretchReader* left, const StretchReader* right) {
    return left->record() > right->record();
  };
  std::priority_queue<StretchReader*, std::vector<StretchReader*>, decltype(later)> next;
  std::deque<StretchReader> readers;
  for (; count > 0; --count, stretches_.pop_front()) {
    StretchReader& reader = readers.emplace_back(*scratch_, stretches_.front());
    if (reader.advance()) next.push(&reader);
  }
  while (!next.empty()) {
    throw_if_stopped(stop_);
    StretchReader* first = next.top();
    next.pop();
    visit(first->record());
    if (first->advance()) next.push(first);
  }
}

}  // namespace sluice
