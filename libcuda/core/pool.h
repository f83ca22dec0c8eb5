// Pools for stream-ordered allocation. A pool keeps freed blocks for reuse, which spares a program that allocates in
// a loop the system's page faults.
#pragma once

#include "libcuda/core/memory.h"
#include "libcuda/core/object.h"

#include <map>
#include <mutex>

namespace microcuda {

class Stream;

// The bytes in use and the most that have been.
struct Watermark {
    void add(uint64_t bytes) { high = std::max(high, current += bytes); }

    uint64_t current = 0, high = 0;
};

class Pool final : public ObjectOf<Pool, CUmemoryPool, CUDA_ERROR_INVALID_VALUE> {
public:
    explicit Pool(const CUmemPoolProps &properties);

    static std::shared_ptr<Pool> defaultFor(CUmemLocation location, CUmemAllocationType type);
    static std::shared_ptr<Pool> currentFor(CUmemLocation location, CUmemAllocationType type);
    void makeCurrentFor(CUmemLocation location, CUmemAllocationType type);

    // Trims every pool to its release threshold.
    static void releaseExcess();

    CUdeviceptr allocate(size_t bytes);
    // The block becomes reusable in the stream's order, or at once if there is no stream.
    void free(const Allocation &allocation, Stream *stream);
    void trimTo(uint64_t bytes);

    void getAttribute(CUmemPool_attribute attribute, void *value);
    void setAttribute(CUmemPool_attribute attribute, const void *value);
    CUmemAccess_flags accessFrom(CUmemLocation location);
    void setAccess(const CUmemAccessDesc &access);

    const CUmemPoolProps properties;
    bool isDefault = false;

private:
    void onRetire() override;
    void keep(std::shared_ptr<DeviceMemory> block);
    bool isAt(CUmemLocation location) const;

    std::mutex mutex;
    std::multimap<size_t, std::shared_ptr<DeviceMemory>> spare;
    Watermark used, reserved;
    uint64_t releaseThreshold = 0;
    std::map<CUmemPool_attribute, int> reusePolicies;
    CUmemAccess_flags remoteAccess = CU_MEM_ACCESS_FLAGS_PROT_NONE; // from the device to a pool of host memory
};

} // namespace microcuda
