#pragma once

#include <string>
#include <vector>

namespace sluice {

/// The last guard against a password in a message, such as a server's error that quotes it.
class Secrets {
 public:
  void add(std::string secret);
  /// `text`, with asterisks in place of each secret.
  std::string hide(std::string text) const;

 private:
  std::vector<std::string> secrets_;
};

}  // namespace sluice
