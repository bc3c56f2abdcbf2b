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
  sluice::ExitStatus status{};
  try {
    status = sluice::dispatch(argc, argv);
  } catch (const std::exception& error) {
    status = sluice::print_error(error);
  }
  // Destroying the engine would wait for any thread that is stuck on a silent server.
  std::_Exit(static_cast<int>(status));
}
