#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>

namespace sluice::kafka {

/// One of librdkafka's objects, with the function that frees it.
template <typename Object, typename Result>
auto own(Object* object, Result (*destroy)(Object*)) {
  return std::unique_ptr<Object, Result (*)(Object*)>(object, destroy);
}

}  // namespace sluice::kafka
