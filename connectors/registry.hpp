#pragma once

#include <memory>

#include "config/reach.hpp"
#include "config/section.hpp"
#include "connectors/connector.hpp"

namespace sluice {

/// These read a job's `{name, parameter}` and connect to nothing. They throw `Error`.
std::unique_ptr<Source> make_source(const Section& reader, const Reach& reach);
std::unique_ptr<Sink> make_sink(const Section& writer, const Reach& reach);

/// Checks a job's `preHandler` or `postHandler`. As in DataX, these plugins do nothing as handlers.
void check_handler(const Section& handler);

}  // namespace sluice
