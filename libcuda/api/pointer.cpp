// Pointer attributes.
#include "libcuda/api/entry.h"
#include "libcuda/core/memory.h"
#include "libcuda/core/pool.h"
#include "libcuda/core/virtual_memory.h"

#include <cstring>

namespace microcuda::api {
namespace {

using Origin = Allocation::Origin;
using Residence = Allocation::Residence;

AllocationPtr findLive(CUdeviceptr address) {
    AllocationPtr allocation = findAllocation(address);
    return allocation && !allocation->isDormant ? allocation : nullptr;
}

size_t sizeOf(CUpointer_attribute attribute) {
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
    case CU_POINTER_ATTRIBUTE_MAPPED:
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE:
        return sizeof(uint32_t);
    default:
        require(attribute >= CU_POINTER_ATTRIBUTE_CONTEXT && attribute <= CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID &&
                attribute != CU_POINTER_ATTRIBUTE_P2P_TOKENS);
        return sizeof(uint64_t);
    }
}

uint64_t valueOf(CUpointer_attribute attribute, const Allocation &allocation, CUdeviceptr address) {
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return allocation.context ? addressOf(allocation.context->handle()) : 0;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return allocation.residence == Residence::Host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return address;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return allocation.residence != Residence::Device ? address : 0;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return allocation.hasSynchronousCopies ? 1 : 0;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
        return allocation.id;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return allocation.residence == Residence::Managed ? 1 : 0;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return allocation.origin == Origin::Mapped ? addressOf(reservationOf(allocation).data()) : allocation.start;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return allocation.origin == Origin::Mapped ? reservationOf(allocation).size() : allocation.size;
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return allocation.start;
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return allocation.size;
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return 1;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return allocation.access;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return allocation.pool ? addressOf(allocation.pool->handle()) : 0;
    default:
        return 0; // the device's ordinal, or a capability that no memory of ours has
    }
}

uint64_t valueForUnknownMemory(CUpointer_attribute attribute, CUdeviceptr address) {
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        return CU_DEVICE_INVALID;
    return attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER ? address : 0;
}

} // namespace

ENTRY(cuPointerGetAttribute, void *result, CUpointer_attribute attribute, CUdeviceptr address) {
    const AllocationPtr allocation = findLive(address);
    require(result && allocation);
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
        (void)Context::current();
    const uint64_t value = valueOf(attribute, *allocation, address);
    require(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || value != 0);
    std::memcpy(result, &value, sizeOf(attribute));
}

ENTRY(cuPointerGetAttributes, unsigned count, const CUpointer_attribute *attributes, void **results,
      CUdeviceptr address) {
    require(count != 0 && attributes && results);
    const AllocationPtr allocation = findLive(address);
    for (const CUpointer_attribute attribute : std::span(attributes, count)) {
        const uint64_t value =
            allocation ? valueOf(attribute, *allocation, address) : valueForUnknownMemory(attribute, address);
        void *result = *results++;
        require(result);
        if (allocation ||
            (attribute != CU_POINTER_ATTRIBUTE_RANGE_START_ADDR && attribute != CU_POINTER_ATTRIBUTE_RANGE_SIZE))
            std::memcpy(result, &value, sizeOf(attribute));
    }
}

ENTRY(cuPointerSetAttribute, const void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    const AllocationPtr allocation = findLive(address);
    require(value && allocation && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    require(allocation->origin != Origin::Mapped, CUDA_ERROR_NOT_SUPPORTED);
    allocation->hasSynchronousCopies = *static_cast<const unsigned *>(value) != 0;
}

} // namespace microcuda::api
