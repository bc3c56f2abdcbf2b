// Only parses: nothing here connects, and the empty reach opens no file.

#include "connectors/mysql/endpoint.hpp"
#include "fuzzer.hpp"

namespace sluice {

void fuzz(std::string_view input) {
  const std::string password = "a password that no mutation spells";
  const std::string url = std::string(input) + "&password=" + password;
  const auto hides_password = [&](const std::string& message) {
    return input.find(password) != std::string::npos || message.find(password) == std::string::npos;
  };
  Secrets secrets;
  mysql::Endpoint endpoint;
  try {
    endpoint = mysql::parse_endpoint(url, {.user = "app"}, Reach::only({}), secrets);
  } catch (const Error& error) {
    require(error.fault() == Fault::Invalid, "bad input is refused as invalid");
    require(hides_password(error.full()), "no refusal quotes the password");
    return;
  }
  require(hides_password(endpoint.address()), "the address holds no password");
  require(secrets.hide(password) == "***", "the password becomes a secret");
  const mysql::Tls& tls = endpoint.tls;
  require((tls.ca_file + tls.certificate_file + tls.key_file).empty(), "no file is out of reach");
  require(tls.offered || !tls.required, "TLS that is required is offered");
  require(!tls.verifies_host || (tls.verifies_ca && tls.required), "a host check implies the rest");
  for (const mysql::Host& host : endpoint.hosts) {
    const auto again = mysql::parse_endpoint("jdbc:mysql://" + host.address(), {.user = "app"},
                                             Reach::only({}), secrets);
    require(host.port <= 65'535 && again.address() == host.address(), "an address reads back");
  }
}

}  // namespace sluice
