// Memory that graphs allocate. Its address is fixed when the node is made, and each launch brings it to life.
#pragma once

#include "libcuda/core/memory.h"

namespace microcuda {

class Graph;

class GraphAllocation : public std::enable_shared_from_this<GraphAllocation> {
public:
    static std::shared_ptr<GraphAllocation> create(const CUDA_MEM_ALLOC_NODE_PARAMS &description);
    static std::shared_ptr<GraphAllocation> at(CUdeviceptr start);

    GraphAllocation() = default;
    GraphAllocation(const GraphAllocation &) = delete;
    ~GraphAllocation();

    // These take effect when they are queued. Both reject the call if it is in that state already.
    void acquire();
    void release();
    bool isLive() const;

    // One graph may free the memory, once; or any number of others may, if its owner does not.
    void addFreeNode(const Graph &graph);

    // The counters of cuDeviceGetGraphMemAttribute.
    static uint64_t counter(CUgraphMem_attribute attribute);
    static void resetCounter(CUgraphMem_attribute attribute);
    static void trim();

    CUDA_MEM_ALLOC_NODE_PARAMS description{};
    CUgraph owner = nullptr; // the graph that holds the allocation node

private:
    AllocationPtr allocation;
    std::vector<CUmemAccessDesc> accesses;
    std::vector<CUgraph> freers;
    std::shared_ptr<GraphAllocation> whileLive; // itself, since a live allocation outlasts its graph
    bool isReserved = false;                    // whether its pages may be resident
};

} // namespace microcuda
