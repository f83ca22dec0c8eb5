// Which accesses by the threads of one block are ordered before which.
//
// Time moves on at each synchronisation. A thread knows, for each other thread, the time before which all of that
// thread's accesses are behind it. That is kept for the whole block, for pairs of warps, and for pairs of lanes.
#pragma once

#include "pack/check_abi.h"

#include <algorithm>
#include <array>
#include <bit>

namespace microcuda::check {

using Time = uint32_t;

class Ordering {
public:
    Time now() const { return time; }

    // Whether what thread `earlier` did at `then` is ordered before what `thread` does now.
    bool orders(unsigned earlier, Time then, unsigned thread) const {
        if (then < blockTime || earlier == thread)
            return true;
        const unsigned warp = thread / McWarpSize;
        return then < warps[warp][earlier / McWarpSize] ||
               (warp == earlier / McWarpSize && then < lanes[thread][earlier % McWarpSize]);
    }

    // Whether what happened at `then` is behind every thread.
    bool isSettled(Time then) const { return then < blockTime; }

    void syncBlock() { blockTime = ++time; }

    void syncLanes(unsigned warp, uint32_t members) {
        ++time;
        if (members == UINT32_MAX) {
            warps[warp][warp] = time;
            return;
        }
        Clock joined = {};
        for (uint32_t rest = members; rest != 0; rest &= rest - 1) {
            join(joined, lanes[(warp * McWarpSize) + std::countr_zero(rest)]);
            joined[std::countr_zero(rest)] = time;
        }
        for (uint32_t rest = members; rest != 0; rest &= rest - 1)
            lanes[(warp * McWarpSize) + std::countr_zero(rest)] = joined;
    }

    // A lane stands for its whole warp, and a channel forgets nothing. So these can hide a race, but not invent one.
    void release(unsigned warp, unsigned channel) {
        join(channels[channel], warps[warp]);
        channels[channel][warp] = ++time;
    }
    void acquire(unsigned warp, unsigned channel) { join(warps[warp], channels[channel]); }

private:
    using Clock = std::array<Time, McWarpSize>; // a block has as many warps at most as a warp has lanes

    static void join(Clock &into, const Clock &other) {
        for (size_t index = 0; index < into.size(); ++index)
            into[index] = std::max(into[index], other[index]);
    }

    Time time = 0, blockTime = 0;
    std::array<Clock, McWarpSize> warps = {};
    std::array<Clock, size_t{McWarpSize} * McWarpSize> lanes = {};
    std::array<Clock, atomicChannel + 1> channels = {};
};

} // namespace microcuda::check
