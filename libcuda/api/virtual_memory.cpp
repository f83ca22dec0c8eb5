// Virtual memory management.
#include "libcuda/core/virtual_memory.h"

#include "libcuda/api/entry.h"

namespace microcuda::api {

ENTRY(cuMemGetAllocationGranularity, size_t &bytes, const CUmemAllocationProp & /*properties*/,
      CUmemAllocationGranularity_flags option) {
    requireFlags(option, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    bytes = mappingGranularity;
}

ENTRY(cuMemAddressReserve, CUdeviceptr &start, size_t bytes, size_t alignment, CUdeviceptr hint, uint64_t flags) {
    require(flags == 0);
    start = reserveAddresses(bytes, alignment, hint);
}

ENTRY(cuMemAddressFree, CUdeviceptr start, size_t bytes) { freeAddresses(start, bytes); }

ENTRY(cuMemCreate, CUmemGenericAllocationHandle &handle, size_t bytes, const CUmemAllocationProp &wanted,
      uint64_t flags) {
    require(bytes != 0 && bytes % mappingGranularity == 0 && flags == 0);
    PhysicalMemory::checkProperties(wanted);
    requireFlags(wanted.requestedHandleTypes, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR | CU_MEM_HANDLE_TYPE_FABRIC);
    require(wanted.requestedHandleTypes == CU_MEM_HANDLE_TYPE_NONE, CUDA_ERROR_NOT_SUPPORTED);
    CUmemAllocationProp granted = wanted;
    granted.allocFlags.compressionType = CU_MEM_ALLOCATION_COMP_NONE; // a hint
    handle = PhysicalMemory::create(bytes, granted)->handle();
}

ENTRY(cuMemRelease, PhysicalMemory &memory) { require(memory.release()); }

ENTRY(cuMemRetainAllocationHandle, CUmemGenericAllocationHandle &handle, void *address) {
    const std::shared_ptr<PhysicalMemory> memory = PhysicalMemory::at(addressOf(address));
    memory->retain();
    handle = memory->handle();
}

ENTRY(cuMemGetAllocationPropertiesFromHandle, CUmemAllocationProp &properties, PhysicalMemory &memory) {
    properties = memory.properties;
}

ENTRY(cuMemMap, CUdeviceptr start, size_t bytes, size_t offset, PhysicalMemory &memory, uint64_t flags) {
    require(flags == 0);
    require(offset == 0, CUDA_ERROR_NOT_SUPPORTED);
    memory.map(start, bytes);
}

ENTRY(cuMemUnmap, CUdeviceptr start, size_t bytes) { unmap(start, bytes); }

ENTRY(cuMemSetAccess, CUdeviceptr start, size_t bytes, const CUmemAccessDesc *accesses, size_t count) {
    require(accesses && count != 0);
    for (const CUmemAccessDesc &access : std::span(accesses, count))
        setAccess(start, bytes, access);
}

ENTRY(cuMemGetAccess, unsigned long long &flags, const CUmemLocation &location, CUdeviceptr address) {
    flags = accessAt(address, location);
}

} // namespace microcuda::api
