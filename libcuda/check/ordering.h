// Which accesses by the threads of one block are ordered before which.
//
// Time moves on at each synchronisation. A thread knows, for each other thread, the time before which all of that
// thread's accesses are behind it. That is kept for the whole block, for pairs of warps, and for pairs of lanes.
#pragma once

#include "libcuda/check/step.h"

#include <vector>

namespace microcuda::check {

using Time = uint32_t;

constexpr unsigned barriersPerBlock = 16;

class Ordering {
public:
    // Order passes from warp to warp through a channel: a barrier that counts threads, or an address of atomics.
    static unsigned channelOfAddress(uint64_t address) { return barriersPerBlock + (address / 4 % addressChannels); }

    Time now() const { return time; }
    bool isRunningOut() const { return time > UINT32_MAX / 2; }

    // Whether what thread `earlier` did at `then` is ordered before what `thread` does now.
    bool orders(unsigned earlier, Time then, unsigned thread) const {
        if (isSettled(then) || earlier == thread)
            return true;
        const unsigned warp = thread / McWarpSize;
        return then < warps[warp][earlier / McWarpSize] ||
               (warp == earlier / McWarpSize && !lanes.empty() && then < lanes[thread][earlier % McWarpSize]);
    }

    // Whether what happened at `then` is behind every thread.
    bool isSettled(Time then) const { return then < blockTime; }
    // Whether the channels, or a fence, hold anything that is not settled.
    bool hasNews() const { return !isSettled(lastRelease); }

    void syncBlock() { blockTime = ++time; }

    void syncLanes(unsigned warp, uint32_t members) {
        ++time;
        if (members == UINT32_MAX) {
            warps[warp][warp] = time;
            return;
        }
        lanes.resize(size_t{McWarpSize} * McWarpSize);
        Clock joined = {};
        forEachLane(members, [&](unsigned lane) {
            join(joined, lanes[(warp * McWarpSize) + lane]);
            joined[lane] = time;
        });
        forEachLane(members, [&](unsigned lane) { lanes[(warp * McWarpSize) + lane] = joined; });
    }

    // In these a lane stands for its whole warp, and a channel forgets nothing. That can hide a race, but not invent
    // one.
    void release(unsigned warp, unsigned channel) { publish(warp, channels[channel]); }
    void acquire(unsigned warp, unsigned channel) { join(warps[warp], channels[channel]); }

    // A fence makes later relaxed writes release, and earlier relaxed reads acquire (PTX ISA, "Release and Acquire
    // Patterns").
    void fence(unsigned warp) {
        join(warps[warp], observed[warp]);
        publish(warp, fenced[warp]);
    }
    void writeRelaxed(unsigned warp, unsigned channel) { join(channels[channel], fenced[warp]); }
    void readRelaxed(unsigned warp, unsigned channel) { join(observed[warp], channels[channel]); }

private:
    static constexpr unsigned addressChannels = 61; // a prime, so that arrays of any stride spread out
    using Clock = std::array<Time, McWarpSize>;     // a block has as many warps at most as a warp has lanes

    static void join(Clock &into, const Clock &other) {
        for (size_t index = 0; index < into.size(); ++index)
            into[index] = std::max(into[index], other[index]);
    }

    void publish(unsigned warp, Clock &into) {
        join(into, warps[warp]);
        into[warp] = lastRelease = ++time;
    }

    Time time = 1, blockTime = 1, lastRelease = 0;
    std::array<Clock, McWarpSize> warps = {}, fenced = {}, observed = {};
    std::array<Clock, barriersPerBlock + addressChannels> channels = {};
    std::vector<Clock> lanes; // for each thread, once part of a warp has synchronised
};

} // namespace microcuda::check
