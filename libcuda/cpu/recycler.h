// Memory for objects that one thread makes in a stream and other threads free, as with launches. From malloc, each
// would cost both sides the arena's lock, and its maker a miss for every cache line.
#pragma once

#include "libcuda/cpu/spin.h"

#include <cstddef>
#include <mutex>
#include <new>

namespace microcuda::cpu {

// An allocator of single objects. It keeps as many as were ever alive at once, which Stream::pace() bounds.
template <class T>
class Recycler {
public:
    using value_type = T;

    Recycler() = default;
    template <class Other>
    explicit Recycler(Recycler<Other> /*other*/) {}

    T *allocate(size_t /*one*/) {
        const std::scoped_lock guard(taking.lock);
        Block *block = taking.first ? taking.first : returned.first.exchange(nullptr, std::memory_order_acquire);
        if (!block)
            return reinterpret_cast<T *>(new Block);
        taking.first = block->next;
        for (size_t offset = 0; taking.first && offset < sizeof(Block); offset += lineBytes)
            __builtin_prefetch(taking.first->object + offset, /*for writing*/ 1);
        return reinterpret_cast<T *>(block);
    }

    void deallocate(T *object, size_t /*one*/) noexcept {
        auto *block = reinterpret_cast<Block *>(object);
        block->next = returned.first.load(std::memory_order_relaxed);
        while (!returned.first.compare_exchange_weak(block->next, block, std::memory_order_release)) {
        }
    }

    bool operator==(const Recycler &) const = default;

private:
    static constexpr size_t lineBytes = 64;

    union alignas(lineBytes) Block {
        Block *next;
        std::byte object[sizeof(T)];
    };

    // Two lists, on lines of their own, so that the two sides meet only when the first runs out.
    struct alignas(lineBytes) Taking {
        SpinLock lock;
        Block *first;
    };
    struct alignas(lineBytes) Returned {
        std::atomic<Block *> first;
    };
    static inline Taking taking;
    static inline Returned returned;
};

} // namespace microcuda::cpu
