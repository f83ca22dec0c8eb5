#include "libcuda/core/memory.h"

#include "libcuda/check/isolation.h"
#include "libcuda/check/mode.h"
#include "libcuda/check/regions.h"
#include "libcuda/cpu/machine.h"
#include "libcuda/cpu/prepared_results.h"

#include <map>
#include <mutex>

namespace microcuda {
namespace {

std::atomic<size_t> chargedBytes = 0;

struct AddressSpace {
    // The first allocation that ends after `address`.
    auto firstAfter(CUdeviceptr address) { return byEnd.upper_bound(address); }

    std::mutex mutex;
    std::map<CUdeviceptr, AllocationPtr> byEnd;
    uint64_t lastId = 0;
};

AddressSpace &addressSpace() {
    static AddressSpace &space = *new AddressSpace;
    return space;
}

check::Region::Kind checkedKindOf(const Allocation &allocation) {
    using enum check::Region::Kind;
    // In the order of Allocation::Origin.
    constexpr check::Region::Kind kinds[] = {Device, Pinned, Registered, Variable, Device, Graph, Mapped};
    const check::Region::Kind kind = kinds[static_cast<size_t>(allocation.origin)];
    if (kind != Device || allocation.residence == Allocation::Residence::Device)
        return kind;
    return allocation.residence == Allocation::Residence::Managed ? Managed : Pinned;
}

// Memory starts unwritten only if the host cannot write it unseen. A mapping gets its flags from what it maps.
void tellChecker(const Allocation &allocation) {
    using enum check::Region::Kind;
    const check::Region::Kind kind = checkedKindOf(allocation);
    const bool isTracked = allocation.residence == Allocation::Residence::Device && (kind == Device || kind == Graph);
    check::addRegion(allocation.start, allocation.size, kind,
                     isTracked ? check::flagsOfIsolated(pointerTo(allocation.start), allocation.size) : nullptr);
    if (allocation.isDormant)
        check::freeRegion(allocation.start, 0);
}

} // namespace

Charge::Charge(size_t bytes) : bytes(bytes) {
    size_t charged = chargedBytes.load(std::memory_order_relaxed);
    do
        require(bytes <= cpu::memoryBytes() - charged, CUDA_ERROR_OUT_OF_MEMORY);
    while (!chargedBytes.compare_exchange_weak(charged, charged + bytes, std::memory_order_relaxed));
}

Charge::~Charge() { chargedBytes.fetch_sub(bytes, std::memory_order_relaxed); }

size_t Charge::available() { return cpu::memoryBytes() - chargedBytes.load(std::memory_order_relaxed); }

AllocationPtr describeAllocation(Allocation::Origin origin, Allocation::Residence residence, Context *context,
                                 std::shared_ptr<DeviceMemory> memory) {
    const CUdeviceptr start = addressOf(memory->data());
    const size_t size = memory->size();
    return std::make_shared<Allocation>(origin, residence, start, size, context, std::move(memory));
}

CUdeviceptr addAllocation(const AllocationPtr &allocation, CUresult ifOverlapping) {
    const CUdeviceptr end = checkedSum(allocation->start, allocation->size);
    AddressSpace &space = addressSpace();
    const std::scoped_lock guard(space.mutex);
    const auto next = space.firstAfter(allocation->start);
    require(next == space.byEnd.end() || next->second->start >= end, ifOverlapping);
    if (check::isOn())
        tellChecker(*allocation);
    allocation->id = ++space.lastId;
    space.byEnd.emplace_hint(next, end, allocation);
    return allocation->start;
}

bool removeAllocation(const Allocation &allocation) {
    cpu::noteRewritten(allocation.start, allocation.size);
    AllocationPtr removed; // unmapped after the lock is released
    AddressSpace &space = addressSpace();
    const std::scoped_lock guard(space.mutex);
    const auto found = space.firstAfter(allocation.start);
    if (found == space.byEnd.end() || found->second.get() != &allocation)
        return false;
    if (check::isOn())
        check::freeRegion(allocation.start, check::nextMoment());
    removed = std::move(found->second);
    space.byEnd.erase(found);
    return true;
}

void freeAllOf(const Context &context) {
    for (const AllocationPtr &allocation : allocationsOverlapping(0, SIZE_MAX))
        if (allocation->context == &context && removeAllocation(*allocation) && check::isOn())
            check::abandonRegion(allocation->start);
}

AllocationPtr findAllocation(CUdeviceptr address) {
    AddressSpace &space = addressSpace();
    const std::scoped_lock guard(space.mutex);
    const auto found = space.firstAfter(address);
    return found != space.byEnd.end() && found->second->start <= address ? found->second : nullptr;
}

std::vector<AllocationPtr> allocationsOverlapping(CUdeviceptr start, size_t bytes) {
    const CUdeviceptr end = checkedSum(start, bytes);
    std::vector<AllocationPtr> allocations;
    AddressSpace &space = addressSpace();
    const std::scoped_lock guard(space.mutex);
    for (auto next = space.firstAfter(start); next != space.byEnd.end() && next->second->start < end; ++next)
        allocations.push_back(next->second);
    return allocations;
}

AllocationPtr checkedRange(CUdeviceptr start, size_t bytes, CUmemAccess_flags access) {
    const CUdeviceptr end = checkedSum(start, bytes);
    AllocationPtr first = findAllocation(start);
    AllocationPtr later;
    for (const Allocation *part = first.get();; part = later.get()) {
        require(part && (part->access & access) == access);
        require(part == first.get() || part->origin == Allocation::Origin::Mapped);
        if (end <= part->start + part->size)
            return first;
        require(part->origin == Allocation::Origin::Mapped);
        later = findAllocation(part->start + part->size);
    }
}

} // namespace microcuda
