// An entry point's first parameter may be a GraphLock, which holds graphMutex() from before its handles are resolved.
#pragma once

#include "libcuda/api/entry.h"

namespace microcuda::api {

struct GraphLock {};

template <>
struct Argument<GraphLock> {
    explicit Argument(Call & /*call*/) : guard(graphMutex()) {}
    std::scoped_lock<std::recursive_mutex> guard;
    GraphLock value;
};

} // namespace microcuda::api
