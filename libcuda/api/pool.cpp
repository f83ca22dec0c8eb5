// Stream-ordered allocation.
#include "libcuda/core/pool.h"

#include "libcuda/api/entry.h"
#include "libcuda/core/graph_memory.h"
#include "libcuda/core/operation.h"

namespace microcuda::api {
namespace {

constexpr CUmemLocation theDevice{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 0};
constexpr CUmemAllocationType pinned = CU_MEM_ALLOCATION_TYPE_PINNED;

} // namespace

ENTRY(cuMemPoolCreate, CUmemoryPool &handle, const CUmemPoolProps &properties) {
    rejectIfUnsafe();
    handle = Pool::create(properties)->handle();
}

ENTRY(cuMemPoolDestroy, Pool &pool) {
    rejectIfUnsafe();
    require(!pool.isDefault);
    pool.destroy();
}

ENTRY(cuMemGetDefaultMemPool, CUmemoryPool &handle, const CUmemLocation &location, CUmemAllocationType type) {
    handle = Pool::defaultFor(location, type)->handle();
}

ENTRY(cuMemGetMemPool, CUmemoryPool &handle, const CUmemLocation &location, CUmemAllocationType type) {
    handle = Pool::currentFor(location, type)->handle();
}

ENTRY(cuMemSetMemPool, const CUmemLocation &location, CUmemAllocationType type, Pool &pool) {
    pool.makeCurrentFor(location, type);
}

ENTRY(cuDeviceGetDefaultMemPool, CUmemoryPool &handle, Device /*device*/) {
    handle = Pool::defaultFor(theDevice, pinned)->handle();
}

ENTRY(cuDeviceGetMemPool, CUmemoryPool &handle, CUdevice device) {
    handle = Pool::currentFor({.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}, pinned)->handle();
}

ENTRY(cuDeviceSetMemPool, CUdevice device, Pool &pool) {
    pool.makeCurrentFor({.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}, pinned);
}

ENTRY(cuMemPoolTrimTo, Pool &pool, size_t bytesToKeep) {
    rejectIfUnsafe();
    pool.trimTo(bytesToKeep);
}

ENTRY(cuMemPoolGetAttribute, Pool &pool, CUmemPool_attribute attribute, void *value) {
    rejectIfUnsafe();
    require(value);
    pool.getAttribute(attribute, value);
}

ENTRY(cuMemPoolSetAttribute, Pool &pool, CUmemPool_attribute attribute, const void *value) {
    rejectIfUnsafe();
    require(value);
    pool.setAttribute(attribute, value);
}

ENTRY(cuMemPoolGetAccess, CUmemAccess_flags &flags, Pool &pool, const CUmemLocation &location) {
    flags = pool.accessFrom(location);
}

ENTRY(cuMemPoolSetAccess, Pool &pool, const CUmemAccessDesc *accesses, size_t count) {
    require(accesses || count == 0);
    for (const CUmemAccessDesc &access : std::span(accesses, count))
        pool.setAccess(access);
}

ENTRY(cuMemAllocFromPoolAsync, CUdeviceptr &address, size_t bytes, Pool &pool, Stream &stream) {
    if (bytes == 0) {
        address = 0;
    } else if (isCapturing(stream)) {
        const auto memory = GraphAllocation::create({.poolProps = pool.properties, .bytesize = bytes});
        addToCapture(stream, MemoryAllocation{memory});
        address = memory->description.dptr;
    } else {
        rejectIfUnsafe();
        address = pool.allocate(bytes, stream);
    }
}

ENTRY(cuMemAllocAsync, CUdeviceptr &address, size_t bytes, Stream &stream) {
    cuMemAllocFromPoolAsyncBody(address, bytes, *Pool::currentFor(theDevice, pinned), stream);
}

ENTRY(cuMemFreeAsync, CUdeviceptr address, Stream &stream) {
    if (address == 0)
        return;
    if (isCapturing(stream)) {
        addToCapture(stream, MemoryRelease{GraphAllocation::at(address)});
        return;
    }
    rejectIfUnsafe();
    const AllocationPtr allocation = findAllocation(address);
    require(allocation && allocation->start == address);
    const auto keepUntilNow = [&](std::shared_ptr<const void> memory) {
        stream.append(cpu::briefCommand([memory = std::move(memory)] {}));
    };
    switch (allocation->origin) {
    case Allocation::Origin::Pool:
        require(removeAllocation(*allocation));
        allocation->pool->free(*allocation, &stream);
        break;
    case Allocation::Origin::Graph:
        GraphAllocation::at(address)->release();
        keepUntilNow(allocation);
        break;
    default:
        require(allocation->origin == Allocation::Origin::Device);
        require(allocation->residence == Allocation::Residence::Device, CUDA_ERROR_NOT_SUPPORTED);
        require(removeAllocation(*allocation));
        keepUntilNow(allocation);
    }
}

} // namespace microcuda::api
