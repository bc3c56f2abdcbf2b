#include "records/encoding.hpp"

#include <arrow/util/utf8.h>
#include <iconv.h>

#include <cstdint>

#include "records/error.hpp"

namespace sluice {
namespace {

iconv_t open_iconv(const std::string& from, const std::string& to) {
  // A slash starts an iconv option such as //IGNORE, and an empty name means the host's locale.
  if (!from.empty() && !to.empty() && (from + to).find('/') == std::string::npos) {
    iconv_t opened = iconv_open(to.c_str(), from.c_str());
    if (reinterpret_cast<intptr_t>(opened) != -1) return opened;
  }
  throw Error(Fault::Invalid, "must name a character set, such as UTF-8, GBK or ISO-8859-1");
}

}  // namespace

Transcoder::Transcoder(const std::string& from, const std::string& to)
    : iconv_(open_iconv(from, to), iconv_close) {}

bool Transcoder::convert(std::string_view in, std::string& out) {
  // Four bytes a character, and room for a byte order mark or a shift sequence.
  out.resize((4 * in.size()) + 8);
  char* source = const_cast<char*>(std::to_address(in.begin()));
  size_t source_left = in.size();
  char* target = out.data();
  size_t target_left = out.size();
  const bool exact = iconv(iconv_.get(), &source, &source_left, &target, &target_left) == 0;
  iconv(iconv_.get(), nullptr, nullptr, &target, &target_left);
  out.resize(out.size() - target_left);
  return exact;
}

bool is_utf8(std::string_view bytes) {
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(bytes);
}

}  // namespace sluice
