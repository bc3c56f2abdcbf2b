#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace sluice {

/// Moves text from one character set to another. Into a set that is not Unicode, iconv drops or
/// swaps a few characters unreported, so read the result back.
class Transcoder {
 public:
  /// Throws `Error` if either name is unknown.
  Transcoder(const std::string& from, const std::string& to);

  /// Replaces `out`. False if `in` is not valid, or has a character that the target lacks.
  bool convert(std::string_view in, std::string& out);

 private:
  std::unique_ptr<void, int (*)(void*)> iconv_;
};

bool is_utf8(std::string_view bytes);

}  // namespace sluice
