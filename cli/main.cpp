#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>

#include "cli/arguments.hpp"
#include "cli/output.hpp"

int main(int argc, char** argv) {
  // A closed pipe or socket is an error to report, not a reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  // Nothing waits in a buffer, so the exit below loses nothing.
  std::cout << std::unitbuf;
  // OpenSSL would parse the system's whole CA bundle for every TLS connection, some 20 ms each.
  // Without it, it looks the same CAs up in the system's folder when it needs one.
  setenv("SSL_CERT_FILE", "/dev/null", /*replace=*/0);  // NOLINT(concurrency-mt-unsafe)
  sluice::ExitStatus status{};
  try {
    status = sluice::dispatch(argc, argv);
  } catch (const std::exception& error) {
    status = sluice::print_error(error);
  }
  // Destroying the engine would wait for any thread that is stuck on a silent server.
  std::_Exit(static_cast<int>(status));
}
