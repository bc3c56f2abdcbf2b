#include "config/secrets.hpp"

#include <algorithm>

#include "records/text.hpp"

namespace sluice {

void Secrets::add(std::string secret) {
  // A shorter one occurs in ordinary words, where hiding it would spell it out.
  constexpr size_t shortest = 4;
  if (secret.size() < shortest) return;
  secrets_.push_back(std::move(secret));
  // Longest first, so that a secret inside another leaves no part of that one showing.
  std::ranges::sort(secrets_, std::greater<>(), &std::string::size);
}

std::string Secrets::hide(std::string text) const {
  for (const std::string& secret : secrets_) text = replace_all(std::move(text), secret, "***");
  return text;
}

}  // namespace sluice
