// Follows the barriers and warp collectives of one block, and finds those that not all of their threads can honour.
//
// Generated code runs some programs to their end that would hang on a GPU: a collective goes ahead with the lanes at
// hand, and all barriers of the whole block count as one. So this works out for itself who would be waiting for whom.
#pragma once

#include "libcuda/check/findings.h"
#include "libcuda/check/ordering.h"

namespace microcuda::check {

class Meetings {
public:
    Meetings(Ordering &ordering, Reporter &reporter) : ordering(ordering), reporter(reporter) {}

    void startBlock(uint32_t threads);

    // `threads` is 0 for a barrier of the whole block.
    void reachBarrier(const Step &step, uint64_t threads);
    // Gives true if that has ordered the whole block.
    bool leaveBarrier(const Step &step, uint64_t threads);
    void reachCollective(const Step &step);
    void leaveWarpSync(const Step &step);

    void reportDeadlock();

private:
    struct Wait {
        const Site *site = nullptr;
        uint32_t thread = 0, barrier = 0;
    };
    // A collective that some of its members have not reached. They may have exited, which is no fault.
    struct Gathering {
        uint32_t missing() const { return members & ~arrived; }

        const Site *site;
        uint32_t members, arrived;
    };
    struct Warp {
        uint32_t present = 0;
        uint32_t atBarrier = 0, released = 0; // the latter have yet to say that they left
        uint32_t atWarpSync = 0;
        Wait wait; // the latest, of those at a barrier
        std::vector<Gathering> gatherings;
    };

    void compareBarriers(const Wait &wait, const Wait &other);
    void gather(const Step &step, uint32_t lanes, uint32_t members);
    // Reports and drops the gatherings of `warp` that wait for `lanes`, while those wait at `site` for `awaited`.
    void findStalemates(unsigned warp, const Site &site, uint32_t lanes, uint32_t awaited);

    Ordering &ordering;
    Reporter &reporter;
    std::vector<Warp> warps;
    Wait blockWait; // the first to reach a barrier of the whole block
};

} // namespace microcuda::check
