// The device's address space: every range that the API has handed out or been told of.
#pragma once

#include "libcuda/core/cuda_api.h"
#include "libcuda/cpu/pages.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace microcuda {

class Context;
class Pool;

// Counts bytes against the device's capacity while it lives. Rejects the call if they do not fit.
class Charge {
public:
    explicit Charge(size_t bytes);
    Charge(const Charge &) = delete;
    ~Charge();

    static size_t available();

    const size_t bytes;
};

// Zero-filled memory that kernels may use. It has no place in the address space unless an Allocation gives it one.
struct DeviceMemory {
    explicit DeviceMemory(size_t bytes, cpu::Storage::Alignment alignment = cpu::Storage::Alignment::Allocation)
        : charge(bytes), storage(bytes, alignment) {}

    std::byte *data() const { return storage.data(); }
    size_t size() const { return charge.bytes; }

    Charge charge;
    cpu::Storage storage;
};

// What a program has said about one page of managed memory. It changes nothing, since there is only one memory.
struct PageAdvice {
    bool isReadMostly = false;
    bool isAccessedByDevice = false;
    bool isAccessedByHost = false;
    CUmemLocation preferred{};
    CUmemLocation lastPrefetch{};
};

struct Allocation {
    // Which call made it, and so which may free it.
    enum class Origin : uint8_t { Device, Pinned, Registered, Variable, Pool, Graph, Mapped };
    enum class Residence : uint8_t { Device, Host, Managed };

    bool contains(CUdeviceptr address, size_t bytes) const {
        return address >= start && address - start <= size && bytes <= size - (address - start);
    }

    Origin origin;
    Residence residence = Residence::Device;
    CUdeviceptr start = 0;
    size_t size = 0;
    Context *context = nullptr;    // null if it outlives contexts
    std::shared_ptr<void> backing; // keeps the memory mapped
    unsigned hostFlags = 0;        // as cuMemHostGetFlags reports them
    std::shared_ptr<Pool> pool;
    uint64_t id = 0;
    std::atomic<CUmemAccess_flags> access = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    std::atomic<bool> hasSynchronousCopies = residence == Residence::Managed;
    std::atomic<bool> isDormant = false; // a graph's allocation is, until a launch makes it and once it is freed
    std::vector<PageAdvice> advice;      // empty until some is given
};
using AllocationPtr = std::shared_ptr<Allocation>;

inline void checkAccessFlags(CUmemAccess_flags flags) {
    require(flags == CU_MEM_ACCESS_FLAGS_PROT_NONE || flags == CU_MEM_ACCESS_FLAGS_PROT_READ ||
            flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

// An allocation of all of `memory`, not yet in the address space.
AllocationPtr describeAllocation(Allocation::Origin origin, Allocation::Residence residence, Context *context,
                                 std::shared_ptr<DeviceMemory> memory);

// Enters `allocation` and returns its start. Rejects the call with `ifOverlapping` if part of it is taken.
CUdeviceptr addAllocation(const AllocationPtr &allocation, CUresult ifOverlapping = CUDA_ERROR_INVALID_VALUE);

// Every way of freeing ends here. False if it was removed already. Queued copies keep the memory mapped.
bool removeAllocation(const Allocation &allocation);
void freeAllOf(const Context &context);

// The allocation that holds `address`, or null.
AllocationPtr findAllocation(CUdeviceptr address);
std::vector<AllocationPtr> allocationsOverlapping(CUdeviceptr start, size_t bytes);

// The allocation at `start`, once it is known that the device may access all `bytes` from there. They may run on into
// adjacent mappings of the virtual memory API.
AllocationPtr checkedRange(CUdeviceptr start, size_t bytes, CUmemAccess_flags access = CU_MEM_ACCESS_FLAGS_PROT_READ);

} // namespace microcuda
