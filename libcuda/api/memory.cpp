// Device, page-locked and managed allocations.
#include "libcuda/core/memory.h"
#include "libcuda/api/entry.h"
#include "libcuda/core/graph_memory.h"
#include "libcuda/core/pool.h"
#include "libcuda/cpu/machine.h"

#include <sys/mman.h>

namespace microcuda::api {
namespace {

using Origin = Allocation::Origin;
using Residence = Allocation::Residence;

CUdeviceptr allocate(Context &context, Origin origin, Residence residence, size_t bytes, unsigned hostFlags = 0) {
    rejectIfUnsafe();
    require(bytes != 0);
    using Alignment = cpu::Storage::Alignment;
    const AllocationPtr allocation =
        describeAllocation(origin, residence, &context,
                           std::make_shared<DeviceMemory>(bytes, residence == Residence::Device ? Alignment::Allocation
                                                                                                : Alignment::Page));
    allocation->hostFlags = hostFlags;
    return addAllocation(allocation);
}

AllocationPtr allocationStartingAt(CUdeviceptr address) {
    AllocationPtr allocation = findAllocation(address);
    require(allocation && allocation->start == address);
    return allocation;
}

// Kernels that are still queued may use the memory.
void freeAfterPendingWork(const Allocation &allocation) {
    rejectIfUnsafe();
    allocation.context->usable().synchronize();
    require(removeAllocation(allocation));
}

AllocationPtr pageLocked(const void *pointer) {
    AllocationPtr allocation = findAllocation(addressOf(pointer));
    require(allocation && allocation->residence != Residence::Device);
    return allocation;
}

bool isMapped(CUdeviceptr start, size_t bytes) {
    const size_t slack = start % cpu::pageBytes();
    return msync(pointerTo(start - slack), checkedSum(bytes, slack), MS_ASYNC) == 0;
}

} // namespace

ENTRY(cuMemGetInfo_v2, Context & /*context*/, size_t *free, size_t *total) {
    storeIfWanted(free, Charge::available());
    storeIfWanted(total, cpu::memoryBytes());
}

ENTRY(cuMemAlloc_v2, Context &context, CUdeviceptr &address, size_t bytes) {
    address = allocate(context, Origin::Device, Residence::Device, bytes);
}

ENTRY(cuMemAllocPitch_v2, Context &context, CUdeviceptr &address, size_t &pitch, size_t width, size_t height,
      unsigned elementBytes) {
    require(elementBytes == 4 || elementBytes == 8 || elementBytes == 16);
    checkedSum(width, cpu::allocationAlignment);
    const size_t rowBytes = cpu::roundUp(width, cpu::allocationAlignment);
    cuMemAlloc_v2Body(context, address, checkedProduct(rowBytes, height, CUDA_ERROR_OUT_OF_MEMORY));
    pitch = rowBytes;
}

ENTRY(cuMemAllocManaged, Context &context, CUdeviceptr &address, size_t bytes, unsigned flags) {
    require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    address = allocate(context, Origin::Device, Residence::Managed, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
}

ENTRY(cuMemFree_v2, CUdeviceptr address) {
    device::checkHealth();
    rejectIfUnsafe();
    if (address == 0)
        return;
    const AllocationPtr allocation = allocationStartingAt(address);
    if (allocation->origin == Origin::Device) {
        freeAfterPendingWork(*allocation);
    } else if (allocation->origin == Origin::Graph) {
        GraphAllocation::at(address)->release();
    } else {
        // Freeing stream-ordered memory does not synchronise.
        require(allocation->origin == Origin::Pool && removeAllocation(*allocation));
        allocation->pool->free(*allocation, nullptr);
    }
}

ENTRY(cuMemGetAddressRange_v2, Context & /*context*/, CUdeviceptr *start, size_t *bytes, CUdeviceptr address) {
    const AllocationPtr allocation = findAllocation(address);
    require(allocation, CUDA_ERROR_NOT_FOUND);
    storeIfWanted(start, allocation->start);
    storeIfWanted(bytes, allocation->size);
}

// Nothing is really locked: no other processor reads the memory behind the system's back.
ENTRY(cuMemHostAlloc, Context &context, void *&pointer, size_t bytes, unsigned flags) {
    requireFlags(flags, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED);
    const unsigned reported = (flags & CU_MEMHOSTALLOC_WRITECOMBINED) | CU_MEMHOSTALLOC_DEVICEMAP;
    pointer = bytes == 0 ? nullptr : pointerTo(allocate(context, Origin::Pinned, Residence::Host, bytes, reported));
}

ENTRY(cuMemAllocHost_v2, Context &context, void *&pointer, size_t bytes) {
    cuMemHostAllocBody(context, pointer, bytes, 0);
}

ENTRY(cuMemFreeHost, void *pointer) {
    if (!pointer)
        return;
    const AllocationPtr allocation = allocationStartingAt(addressOf(pointer));
    require(allocation->origin == Origin::Pinned);
    freeAfterPendingWork(*allocation);
}

ENTRY(cuMemHostGetDevicePointer_v2, Context & /*context*/, CUdeviceptr &address, void *pointer, unsigned flags) {
    require(flags == 0 && pageLocked(pointer)->residence == Residence::Host);
    address = addressOf(pointer);
}

ENTRY(cuMemHostGetFlags, Context & /*context*/, unsigned &flags, void *pointer) {
    flags = pageLocked(pointer)->hostFlags;
}

ENTRY(cuMemHostRegister_v2, Context &context, void *pointer, size_t bytes, unsigned flags) {
    requireFlags(flags, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_IOMEMORY |
                            CU_MEMHOSTREGISTER_READ_ONLY);
    rejectIfUnsafe();
    const CUdeviceptr start = addressOf(pointer);
    require(pointer && bytes != 0 && isMapped(start, bytes));
    for (const AllocationPtr &other : allocationsOverlapping(start, bytes))
        require(other->origin == Origin::Registered);

    const auto allocation = std::make_shared<Allocation>(Origin::Registered, Residence::Host, start, bytes, &context);
    allocation->hostFlags = (flags & CU_MEMHOSTREGISTER_PORTABLE) | CU_MEMHOSTREGISTER_DEVICEMAP;
    addAllocation(allocation, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
}

ENTRY(cuMemHostUnregister, void *pointer) {
    require(pointer);
    require(findAllocation(addressOf(pointer)), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    const AllocationPtr allocation = allocationStartingAt(addressOf(pointer));
    require(allocation->origin == Origin::Registered);
    freeAfterPendingWork(*allocation);
}

} // namespace microcuda::api
