#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "actors/engine.hpp"
#include "config/job.hpp"
#include "connectors/connector.hpp"

namespace sluice {

struct LoadedJob::Parts {
  JobSettings settings;
  Secrets secrets;
  std::string fingerprint;
  std::vector<std::string> warnings;
  std::string columns_place;  ///< Of the writer's `column`, for messages.
  std::unique_ptr<Source> source;
  std::unique_ptr<Sink> sink;
  std::function<Parts()> reload;
};

}  // namespace sluice
