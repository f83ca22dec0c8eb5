// Copies and fills: checked when they are described, and run later by a stream or a graph.
#pragma once

#include "libcuda/core/memory.h"
#include "libcuda/cpu/transfer.h"

namespace microcuda {

class Stream;

// The storage of a CUDA array, as a copy sees it.
struct ArrayWindow {
    cpu::Region region;
    cpu::Extent extent; // at least one row and one slice
    size_t elementBytes;
};

// Rejects a bad handle.
ArrayWindow arrayWindow(CUarray array);

struct Copy {
    struct Side {
        enum class Memory : uint8_t { Device, PageLocked, Pageable };

        cpu::Region region;
        Memory memory = Memory::Device;
        bool isSynchronous = false; // CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
    };

    explicit Copy(const CUDA_MEMCPY3D &description);

    // Each address is of the given type: host, device or unified.
    static Copy linear(CUmemorytype toType, CUdeviceptr to, CUmemorytype fromType, CUdeviceptr from, size_t bytes);

    cpu::CommandPtr command() const { return cpu::copyCommand(to.region, from.region, extent); }

    CUDA_MEMCPY3D description;
    cpu::Extent extent;
    Side to, from;
};

struct Fill {
    explicit Fill(const CUDA_MEMSET_NODE_PARAMS &description);

    cpu::CommandPtr command() const;

    CUDA_MEMSET_NODE_PARAMS description;
    AllocationPtr target; // null if there is nothing to fill
};

// Whether a call is one without "Async" in its name. When each kind really returns depends on the memory involved;
// see "API synchronization behavior" in the manual.
enum class Blocking : uint8_t { No, Yes };

void transfer(Stream &stream, Copy copy, Blocking blocking);
void transfer(Stream &stream, Fill fill, Blocking blocking);

} // namespace microcuda
