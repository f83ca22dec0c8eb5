#include "libcuda/core/graph_memory.h"

#include "libcuda/check/mode.h"
#include "libcuda/check/regions.h"
#include "libcuda/core/capture.h"
#include "libcuda/core/device.h"
#include "libcuda/core/graph.h"
#include "libcuda/core/pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <map>

namespace microcuda {
namespace {

// graphMutex() guards this and every GraphAllocation.
struct GraphMemory {
    // As in NVIDIA's driver, memory counts as used until it is trimmed.
    void count(uint64_t change) {
        used.add(change);
        reserved.add(change);
    }

    std::map<CUdeviceptr, std::weak_ptr<GraphAllocation>> all;
    Watermark used, reserved;
};

GraphMemory &graphMemory() {
    static GraphMemory &memory = *new GraphMemory;
    return memory;
}

} // namespace

std::shared_ptr<GraphAllocation> GraphAllocation::create(const CUDA_MEM_ALLOC_NODE_PARAMS &description) {
    const CUmemPoolProps &properties = description.poolProps;
    require(description.bytesize != 0 && properties.allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    require(properties.handleTypes == CU_MEM_HANDLE_TYPE_NONE, CUDA_ERROR_NOT_SUPPORTED);
    require(description.accessDescs || description.accessDescCount == 0);
    device::checkLocation(properties.location);

    const bool isOnDevice = properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    auto memory = std::make_shared<GraphAllocation>();
    memory->accesses.assign(description.accessDescs, description.accessDescs + description.accessDescCount);
    memory->allocation = describeAllocation(
        Allocation::Origin::Graph, isOnDevice ? Allocation::Residence::Device : Allocation::Residence::Host, nullptr,
        std::make_shared<DeviceMemory>(description.bytesize, cpu::Storage::Alignment::Page));
    memory->allocation->isDormant = true;
    memory->description = description;
    memory->description.accessDescs = memory->accesses.data();
    memory->description.dptr = addAllocation(memory->allocation);

    const std::scoped_lock guard(graphMutex());
    graphMemory().all[memory->description.dptr] = memory;
    return memory;
}

std::shared_ptr<GraphAllocation> GraphAllocation::at(CUdeviceptr start) {
    const std::scoped_lock guard(graphMutex());
    const auto found = graphMemory().all.find(start);
    require(found != graphMemory().all.end());
    std::shared_ptr<GraphAllocation> memory = found->second.lock();
    require(memory);
    return memory;
}

GraphAllocation::~GraphAllocation() {
    if (!allocation)
        return;
    const std::scoped_lock guard(graphMutex());
    graphMemory().all.erase(allocation->start);
    graphMemory().count(isReserved ? -allocation->size : 0);
    removeAllocation(*allocation);
}

bool GraphAllocation::isLive() const {
    const std::scoped_lock guard(graphMutex());
    return whileLive != nullptr;
}

void GraphAllocation::acquire() {
    const std::scoped_lock guard(graphMutex());
    require(!whileLive);
    whileLive = shared_from_this();
    allocation->isDormant = false;
    if (check::isOn())
        check::freeRegion(allocation->start, check::never);
    if (!std::exchange(isReserved, true))
        graphMemory().count(allocation->size);
}

void GraphAllocation::release() {
    const std::scoped_lock guard(graphMutex());
    require(whileLive);
    allocation->isDormant = true;
    if (check::isOn())
        check::freeRegion(allocation->start, check::nextMoment());
    whileLive = nullptr;
}

void GraphAllocation::addFreeNode(const Graph &graph) {
    const auto isFreedBy = [&](CUgraph freer) { return std::ranges::find(freers, freer) != freers.end(); };
    require(graph.handle() == owner ? freers.empty() : !isFreedBy(owner) && !isFreedBy(graph.handle()));
    freers.push_back(graph.handle());
}

uint64_t GraphAllocation::counter(CUgraphMem_attribute attribute) {
    const std::scoped_lock guard(graphMutex());
    const GraphMemory &memory = graphMemory();
    const std::array counters = {memory.used.current, memory.used.high, memory.reserved.current, memory.reserved.high};
    require(static_cast<size_t>(attribute) < counters.size());
    return counters[attribute];
}

void GraphAllocation::resetCounter(CUgraphMem_attribute attribute) {
    require(attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH || attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
    const std::scoped_lock guard(graphMutex());
    Watermark &mark = attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH ? graphMemory().used : graphMemory().reserved;
    mark.high = mark.current;
}

// A queued launch may still use memory whose release is queued behind it, so only an idle device is trimmed.
void GraphAllocation::trim() {
    const std::scoped_lock guard(graphMutex());
    for (Context *context : Context::allActive())
        if (!context->pendingWork(Context::Streams::All).empty())
            return;
    for (const auto &[address, weak] : std::map(graphMemory().all)) {
        const std::shared_ptr<GraphAllocation> memory = weak.lock();
        if (!memory || memory->whileLive || !std::exchange(memory->isReserved, false))
            continue;
        madvise(pointerTo(address), memory->allocation->size, MADV_DONTNEED);
        graphMemory().count(-memory->allocation->size);
    }
}

} // namespace microcuda
