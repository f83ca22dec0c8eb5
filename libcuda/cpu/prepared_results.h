// What overrides' prepare steps have made. Each result is kept until the API writes to, or frees, its key.
#pragma once

#include "libcuda/cpu/pages.h"

#include <atomic>
#include <memory>
#include <mutex>

namespace microcuda::cpu {

struct PreparedKey {
    const void *maker;   // the override
    uint64_t allocation; // tells a new buffer from an old one at the same address; 0 if it is not ours to watch
    uintptr_t start;
    uint64_t bytes;
    uint64_t resultBytes;

    bool operator==(const PreparedKey &) const = default;
};

struct PreparedResult {
    explicit PreparedResult(const PreparedKey &key) : key(key), memory(std::max<uint64_t>(key.resultBytes, 1)) {}

    const PreparedKey key;
    Mapping memory;
    std::mutex mutex; // held while it is filled, since launches in several streams may want it at once
    bool isFilled = false;
};

// The one that is kept, or else a new one. Throws if there is no memory.
std::shared_ptr<PreparedResult> preparedResult(const PreparedKey &key);

void forgetPreparedBy(const void *maker);

// Every write that the API makes calls this when it happens, so it costs one load while nothing is kept.
inline std::atomic<bool> anyPreparedResults = false;
void forgetPreparedOverlapping(uintptr_t start, uint64_t bytes);
inline void noteRewritten(uintptr_t start, uint64_t bytes) {
    if (anyPreparedResults.load(std::memory_order_relaxed))
        forgetPreparedOverlapping(start, bytes);
}

} // namespace microcuda::cpu
