// Waiting that is cheaper than the standard library's: a lock for sections of a few instructions, and bare futexes.
#pragma once

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <ctime>

namespace microcuda::cpu {

inline void relax() {
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __builtin_arm_yield();
#endif
}

// The device's clock.
inline uint64_t nanoseconds() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * uint64_t{1'000'000'000}) + now.tv_nsec;
}

class SpinLock {
public:
    void lock() {
        // Yielding matters when the holder has been preempted.
        for (unsigned spins = 0;
             held.load(std::memory_order_relaxed) || held.exchange(true, std::memory_order_acquire);)
            ++spins % 128 == 0 ? void(sched_yield()) : relax();
    }
    void unlock() { held.store(false, std::memory_order_release); }

private:
    std::atomic<bool> held = false;
};

// Sleeps if `word` still equals `seen`, until woken or for `limit` nanoseconds (under a second; 0 is no limit).
inline void sleepWhile(std::atomic<uint32_t> &word, uint32_t seen, long limit = 0) {
    const timespec timeout{.tv_sec = 0, .tv_nsec = limit};
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen, limit != 0 ? &timeout : nullptr);
}

inline void wake(std::atomic<uint32_t> &word, int threads = INT32_MAX) {
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, threads);
}

} // namespace microcuda::cpu
