// What GPU overrides' prepare steps have made. Each result is kept until the API writes to, or frees, its key.
#pragma once

#include "libcuda/core/cuda_api.h"

#include <compare>
#include <functional>
#include <memory>

namespace microcuda::nvidia {

struct PreparePlan {
    CUkernel maker;
    CUdeviceptr key; // 0 if there is none
    size_t keyBytes;
    size_t resultBytes;

    auto operator<=>(const PreparePlan &) const = default;
};

// Both steps queue work on `stream`, and get the result's address. `prepare` is left out if a result is kept.
using PreparedStep = std::function<void(CUdeviceptr)>;
void withPreparedResult(const PreparePlan &plan, CUstream stream, const PreparedStep &prepare, const PreparedStep &use);

bool keepsPreparedResults();
void forgetPrepared(CUdeviceptr start, size_t bytes);

// Gives back all that is kept in any context. Call it before one may end.
void releasePrepared();

// Room for a graph's result, which every launch of the graph prepares anew. Memory nodes would not do, since a graph
// that has one cannot be cloned, embedded or instantiated twice.
struct GraphMemory : std::enable_shared_from_this<GraphMemory> {
    explicit GraphMemory(size_t bytes);
    GraphMemory(const GraphMemory &) = delete;
    ~GraphMemory();

    // Keeps this for as long as the graph, a clone, an instance or a launch of it lives.
    void tieTo(CUgraph graph);

    const size_t bytes;
    CUdeviceptr address = 0;
    uint64_t buffer = 0;
};

} // namespace microcuda::nvidia
