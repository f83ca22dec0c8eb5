// The virtual memory API: address ranges and physical memory, made apart and then mapped together.
#pragma once

#include "libcuda/core/memory.h"
#include "libcuda/core/object.h"
#include "support/files.h"

namespace microcuda {

constexpr size_t mappingGranularity = cpu::hugePageBytes;

// An anonymous file, so that it can appear at several addresses.
class PhysicalMemory final : public ObjectOf<PhysicalMemory, CUmemGenericAllocationHandle, CUDA_ERROR_INVALID_VALUE> {
public:
    PhysicalMemory(size_t bytes, const CUmemAllocationProp &properties);

    static void checkProperties(const CUmemAllocationProp &properties);
    // What is mapped at `address`.
    static std::shared_ptr<PhysicalMemory> at(CUdeviceptr address);

    // Each mapping holds a reference too. release() is false if there was none left.
    void retain();
    bool release();

    void map(CUdeviceptr start, size_t bytes);

    const CUmemAllocationProp properties;

private:
    const Charge charge;
    const Descriptor file;
    cpu::Storage written; // for the checker: a flag for each byte, which all mappings share
    unsigned references = 1;
};

CUdeviceptr reserveAddresses(size_t bytes, size_t alignment, CUdeviceptr hint);
void freeAddresses(CUdeviceptr start, size_t bytes);

const cpu::Mapping &reservationOf(const Allocation &mapping);

// These take a range that cuts no mapping. Only the first allows gaps.
void unmap(CUdeviceptr start, size_t bytes);
void setAccess(CUdeviceptr start, size_t bytes, const CUmemAccessDesc &access);

CUmemAccess_flags accessAt(CUdeviceptr address, CUmemLocation location);

} // namespace microcuda
