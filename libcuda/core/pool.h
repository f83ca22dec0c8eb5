// Pools for stream-ordered allocation. A pool keeps freed blocks for reuse, which spares a program that allocates in
// a loop the system's page faults.
#pragma once

#include "libcuda/core/memory.h"
#include "libcuda/core/object.h"
#include "libcuda/cpu/command.h"

#include <map>
#include <mutex>
#include <optional>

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

    // The memory is the caller's, and zero, from this point in the stream.
    CUdeviceptr allocate(size_t bytes, Stream &stream);
    // The block becomes reusable in the stream's order, or with no stream once all queued work is done.
    void free(const Allocation &allocation, Stream *stream);
    // False if blocks that are still in use keep the pool larger than that.
    bool trimTo(uint64_t bytes);

    void getAttribute(CUmemPool_attribute attribute, void *value);
    void setAttribute(CUmemPool_attribute attribute, const void *value);
    CUmemAccess_flags accessFrom(CUmemLocation location);
    void setAccess(const CUmemAccessDesc &access);

    const CUmemPoolProps properties;
    bool isDefault = false;

private:
    struct Spare {
        std::shared_ptr<DeviceMemory> block;
        cpu::CommandPtr lastUse;
        uint64_t stream; // in whose order it was freed
    };

    void onRetire() override;
    std::optional<Spare> takeSpare(size_t bytes, const Stream &stream);
    bool isAt(CUmemLocation location) const;

    std::mutex mutex;
    std::multimap<size_t, Spare> spare;
    Watermark used, reserved;
    uint64_t releaseThreshold = 0;
    std::map<CUmemPool_attribute, int> reusePolicies;
    CUmemAccess_flags remoteAccess = CU_MEM_ACCESS_FLAGS_PROT_NONE; // from the device to a pool of host memory
};

} // namespace microcuda
