#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/process.hpp"
#include "config/file.hpp"
#include "service/supervision.hpp"

namespace sluice {

ExitStatus check_command(const std::vector<std::string>& paths, const JobOptions& options) {
  const Site site = make_site(load_settings(options.settings), Reach::anywhere());
  ExitStatus status = ExitStatus::Success;
  for (const std::string& path : paths) {
    try {
      const LoadedJob job(read_document(path), path, options.variables, site);
      for (const std::string& warning : job.warnings()) print_note("warning: " + warning);
      print_result(path + ": ok\n");
    } catch (const std::exception& error) {
      print_error(error);
      status = ExitStatus::Invalid;
    }
  }
  return status;
}

}  // namespace sluice
