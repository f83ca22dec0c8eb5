// What running kernels ask of the driver: printf, assert, malloc, traps and the clock.
#pragma once

#include "libcuda/cpu/pages.h"

#include <microcuda/kernel.h>

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

namespace microcuda::cpu {

// The memory behind malloc() in kernels.
class DeviceHeap {
public:
    static constexpr size_t defaultBytes = size_t{8} << 20;

    size_t capacity();
    // False once the heap is in use.
    bool setCapacity(size_t bytes);
    void reset();

    void *allocate(uint64_t bytes) noexcept;
    // False if `address` did not come from allocate().
    bool release(void *address) noexcept;

private:
    std::mutex mutex;
    size_t limit = defaultBytes;
    Mapping memory;
    std::map<std::byte *, size_t> gaps;
    std::unordered_map<void *, size_t> blocks;
};

// The part of a context that its kernels use.
struct ContextServices {
    DeviceHeap heap;
    std::atomic<bool> hasPrinted = false;
    std::atomic<bool> isClosing = false; // tells whatever polls to give up
};

// What McFrame::driver points to.
struct RunningKernel {
    const McLaunch *launch = nullptr;
    ContextServices *context = nullptr;
    std::atomic<bool> failedAssertion = false;
};

extern const McServices deviceServices;

// As on a GPU, what kernels print appears when the host synchronises.
void flushDeviceOutput();

} // namespace microcuda::cpu
