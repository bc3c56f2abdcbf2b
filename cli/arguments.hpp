#pragma once

#include "cli/commands.hpp"

namespace sluice {

/// Parses the command line and runs the subcommand that it names.
ExitStatus dispatch(int argc, char** argv);

}  // namespace sluice
