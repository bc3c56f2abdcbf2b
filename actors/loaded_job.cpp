#include "actors/loaded_job.hpp"

#include "connectors/registry.hpp"

namespace sluice {

LoadedJob::LoadedJob(std::string_view text, const std::string& origin, const Variables& variables,
                     const Site& site)
    : parts_(std::make_unique<Parts>()) {
  JobFile job = read_job(text, origin, variables, site.time_zone);
  parts_->settings = std::move(job.settings);
  parts_->source = make_source(job.reader, site.reach);
  parts_->sink = make_sink(job.writer, site.reach);
  check_handler(job.root.child("job").child("preHandler"));
  check_handler(job.root.child("job").child("postHandler"));
  const auto read = parts_->source->width();
  const auto written = parts_->sink->width();
  parts_->columns_place = job.writer.child("parameter").place("column");
  if (read && written && read != written)
    throw width_mismatch(*read, *written).at(parts_->columns_place);
  parts_->warnings = job.root.warnings();
  parts_->secrets = job.root.secrets();
}

LoadedJob::LoadedJob(LoadedJob&&) noexcept = default;
LoadedJob& LoadedJob::operator=(LoadedJob&&) noexcept = default;
LoadedJob::~LoadedJob() = default;

const std::optional<std::string>& LoadedJob::name() const { return parts_->settings.name; }
const std::string& LoadedJob::fingerprint() const { return parts_->fingerprint; }
bool LoadedJob::dry_run() const { return parts_->settings.dry_run; }
const std::vector<std::string>& LoadedJob::warnings() const { return parts_->warnings; }

}  // namespace sluice
