// Runs one block of a kernel whose threads wait for one another in ways that lockstep cannot serve.
#pragma once

#include <microcuda/kernel.h>

#include <array>
#include <cstdint>
#include <vector>

namespace microcuda::cpu {

class WarpScheduler {
public:
    enum class Progress : uint8_t {
        Finished,
        Polling,    // call advance() again, after giving other blocks and streams a turn
        Deadlocked, // every thread left waits at a barrier or a warp collective that can never complete
    };

    // Forgets any earlier block. `launch` and `frame` must outlive this one.
    void start(McStepWarp *step, const McLaunch &launch, McFrame &frame, uint64_t block);

    // Holds nothing that needs destroying while kernel code runs, so a fault may jump out of it.
    Progress advance();

private:
    struct Warp {
        McWarp exchange;
        uint32_t alive;
        // A lane that is alive is in exactly one of these. A barrier counts a warp once all its lanes have come, and
        // from then on they are `held`.
        uint32_t ready, released, polling, atCollective, atBarrier, held;
        uint32_t passing; // the lanes of atBarrier that only arrive
        std::array<uint32_t, McWarpSize> points;
    };
    struct Barrier {
        uint32_t arrived, expected, votes;
    };

    bool runWarp(Warp &warp);
    void stepEarliest(Warp &warp, uint32_t &candidates);
    static void park(Warp &warp, const McWait &wait);
    static void releaseCollectives(Warp &warp);
    void arrive(Warp &warp);
    void release(uint32_t barrier);
    bool releaseBarriers(bool stuck);

    McStepWarp *step = nullptr;
    const McLaunch *launch = nullptr;
    McFrame *frame = nullptr;
    uint64_t block = 0;
    std::vector<Warp> warps;
    uint32_t liveWarps = 0;
    std::array<Barrier, 16> barriers{};
};

} // namespace microcuda::cpu
