#pragma once

#include "service/context.hpp"
#include "service/kafka/consumer.hpp"

namespace sluice {

/// Queues the job in `record`, refuses it with a failed event and a dead letter, or ignores it as
/// a repeat. The decision is durable on return, and the same if it is asked for again.
/// Throws only if the store fails.
void take_in(ServiceContext& context, const kafka::Record& record);

}  // namespace sluice
