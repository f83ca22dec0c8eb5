// The threads that run kernels and large copies.
#pragma once

#include "libcuda/cpu/command.h"

#include <cstdint>

namespace microcuda::cpu {

// A command that up to `seats` threads work on together, a slice at a time.
class Job : public Command {
public:
    enum class Slice : uint8_t {
        More,
        Polling,   // more remains, but it waits for someone else, who should get a turn
        Exhausted, // nothing remains for this thread; others may still be working
        Last,      // the job is complete; only one slice says so
    };

    // Starts the workers on first use, which may throw.
    // A job that is expected to be brief gets a second thread only if it turns out not to be.
    explicit Job(uint64_t usefulThreads, bool isBrief = false);

protected:
    bool start() noexcept override;
    virtual Slice work() noexcept = 0;

    const bool isBrief;

private:
    friend class Workers;

    const unsigned seats;
    // The workers' queue lock guards these.
    unsigned freeSeats;
    unsigned attendants = 0;
    uint64_t opensAt = 0; // when idle workers may come
};

// A job over the items [0, count), handed out in increasing order. Ranges shrink as the end nears, so that many tiny
// items cost few hand-outs and a few uneven ones still end together.
class RangeJob : public Job {
public:
    // Ranges longer than `row` end at a multiple of it. `wasBrief`, if any, says whether the last such job was, and
    // learns whether this one is.
    explicit RangeJob(uint64_t count, uint64_t row = 1, std::atomic<bool> *wasBrief = nullptr)
        : Job(count, wasBrief && wasBrief->load(std::memory_order_relaxed)), count(count), row(row),
          wasBrief(count > 1 ? wasBrief : nullptr), unfinished(count) {}

protected:
    virtual void run(uint64_t first, uint64_t end) noexcept = 0;
    virtual void conclude() noexcept {}

private:
    Slice work() noexcept final;

    const uint64_t count, row;
    std::atomic<bool> *const wasBrief;
    std::atomic<uint64_t> next = 0;
    std::atomic<uint64_t> unfinished;
    std::atomic<uint64_t> busyNanoseconds = 0;
};

// Returns once `command`, which may be null, is done. Meanwhile the calling thread works on the jobs of its lane.
void waitFor(const CommandPtr &command);

} // namespace microcuda::cpu
