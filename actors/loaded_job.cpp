#include "actors/loaded_job.hpp"

#include "connectors/registry.hpp"
#include "state/crypto.hpp"

namespace sluice {

namespace {

LoadedJob::Parts load(const std::string& text, const std::string& origin,
                      const Variables& variables, const Site& site) {
  LoadedJob::Parts parts;
  JobFile job = read_job(text, origin, variables, site.time_zone);
  parts.settings = std::move(job.settings);
  parts.source = make_source(job.reader, site.reach);
  parts.sink = make_sink(job.writer, site.reach);
  check_handler(job.root.child("job").child("preHandler"));
  check_handler(job.root.child("job").child("postHandler"));
  const auto read = parts.source->width();
  const auto written = parts.sink->width();
  parts.columns_place = job.writer.child("parameter").place("column");
  if (read && written && read != written)
    throw width_mismatch(*read, *written).at(parts.columns_place);
  parts.warnings = job.root.warnings();
  parts.secrets = job.root.secrets();
  // A target keeps this, so it must not let anyone test a guess at a password.
  parts.fingerprint =
      sha256_hex(job.reader.spell_without_secrets() + job.writer.spell_without_secrets());
  parts.reload = [=] { return load(text, origin, variables, site); };
  return parts;
}

}  // namespace

LoadedJob::LoadedJob(std::string_view text, const std::string& origin, const Variables& variables,
                     const Site& site)
    : parts_(std::make_unique<Parts>(load(std::string(text), origin, variables, site))) {}

LoadedJob::LoadedJob(LoadedJob&&) noexcept = default;
LoadedJob& LoadedJob::operator=(LoadedJob&&) noexcept = default;
LoadedJob::~LoadedJob() = default;

const std::optional<std::string>& LoadedJob::name() const { return parts_->settings.name; }
const std::string& LoadedJob::fingerprint() const { return parts_->fingerprint; }
bool LoadedJob::dry_run() const { return parts_->settings.dry_run; }
const std::vector<std::string>& LoadedJob::warnings() const { return parts_->warnings; }

}  // namespace sluice
