#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <string_view>

#include "cli/arguments.hpp"
#include "cli/output.hpp"

namespace {

/// OpenSSL would parse the system's whole CA bundle for every TLS connection, some 20 ms each.
/// Without it, it looks the same CAs up in the system's folder when it needs one.
void skip_ca_bundle() {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread exists yet.
  const char* bundle = std::getenv("SSL_CERT_FILE");
  if (bundle == nullptr || std::string_view(bundle) == "/etc/ssl/certs/ca-certificates.crt") {
    setenv("SSL_CERT_FILE", "/dev/null", /*replace=*/1);
  }
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace

int main(int argc, char** argv) {
  // A closed pipe or socket, or a limit on file size, is an error to report, not a reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Nothing waits in a buffer, so the exit below loses nothing.
  std::cout << std::unitbuf;
  skip_ca_bundle();
  sluice::ExitStatus status{};
  try {
    status = sluice::dispatch(argc, argv);
  } catch (const std::exception& error) {
    status = sluice::print_error(error);
  }
  // Destroying the engine would wait for any thread that is stuck on a silent server.
  std::_Exit(static_cast<int>(status));
}
