// Every lane has its own resume point. Of a warp's ready lanes, those at the earliest point run first and together,
// which brings lanes that parted back to one another as a GPU does. Warps take turns, each until all its lanes wait.
#include "libcuda/cpu/warp_scheduler.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace microcuda::cpu {
namespace {

// Most waits are for a lane or a warp of the same block, and end before it is worth turning to other blocks.
constexpr unsigned pollsPerTurn = 16;

template <class Visit>
void forEachLane(uint32_t lanes, Visit visit) {
    for (; lanes != 0; lanes &= lanes - 1)
        visit(std::countr_zero(lanes));
}

uint32_t lanesHolding(const uint32_t *values, uint32_t value) {
    uint32_t lanes = 0;
    for (unsigned lane = 0; lane < McWarpSize; ++lane)
        lanes |= static_cast<uint32_t>(values[lane] == value) << lane;
    return lanes;
}

} // namespace

void WarpScheduler::start(McStepWarp *step, const McLaunch &launch, McFrame &frame, uint64_t block) {
    this->step = step;
    this->launch = &launch;
    this->frame = &frame;
    this->block = block;
    barriers = {};

    const uint32_t threads = launch.block.x * launch.block.y * launch.block.z;
    liveWarps = (threads + McWarpSize - 1) / McWarpSize;
    warps.assign(liveWarps, {});
    for (uint32_t index = 0; index < liveWarps; ++index) {
        const uint32_t present = std::min<uint32_t>(threads - index * McWarpSize, McWarpSize);
        warps[index].exchange.index = index;
        warps[index].alive = warps[index].ready = ~0U >> (McWarpSize - present);
    }
}

WarpScheduler::Progress WarpScheduler::advance() {
    for (unsigned polls = 0; polls < pollsPerTurn;) {
        bool moved = false;
        bool polled = false;
        for (Warp &warp : warps) {
            warp.ready |= std::exchange(warp.polling, 0);
            moved |= runWarp(warp);
            polled |= warp.polling != 0;
        }
        if (liveWarps == 0)
            return Progress::Finished;
        if (!releaseBarriers(!moved) && !moved)
            return Progress::Deadlocked;
        polls += polled ? 1 : 0;
    }
    return Progress::Polling;
}

// Returns whether any lane ran.
bool WarpScheduler::runWarp(Warp &warp) {
    if (warp.ready == 0)
        return false;
    while (uint32_t &next = warp.released != 0 ? warp.released : warp.ready) {
        stepEarliest(warp, next);
        if (warp.released == 0)
            releaseCollectives(warp);
    }
    if (warp.alive == 0)
        --liveWarps;
    else if (warp.atBarrier == warp.alive)
        arrive(warp);
    return true;
}

void WarpScheduler::stepEarliest(Warp &warp, uint32_t &candidates) {
    uint32_t point = warp.points[std::countr_zero(candidates)];
    uint32_t lanes = candidates & lanesHolding(warp.points.data(), point);
    if (lanes != candidates) {
        forEachLane(candidates, [&](int lane) { point = std::min(point, warp.points[lane]); });
        lanes = candidates & lanesHolding(warp.points.data(), point);
    }
    candidates &= ~lanes;
    warp.alive &= ~lanes;

    const uint32_t waits = step(launch, frame, block, &warp.exchange, point, lanes);
    for (uint32_t index = 0; index < waits; ++index)
        park(warp, warp.exchange.waits[index]);
}

void WarpScheduler::park(Warp &warp, const McWait &wait) {
    // In the order of McWaitReason.
    static constexpr uint32_t Warp::*queues[] = {&Warp::ready, &Warp::polling, &Warp::atCollective, &Warp::atBarrier,
                                                 &Warp::atBarrier};
    warp.*queues[wait.reason] |= wait.lanes;
    warp.alive |= wait.lanes;
    if (wait.reason == McWaitArrive)
        warp.passing |= wait.lanes;
    if (wait.lanes == ~0U)
        warp.points.fill(wait.point);
    else
        forEachLane(wait.lanes, [&](int lane) { warp.points[lane] = wait.point; });
}

void WarpScheduler::releaseCollectives(Warp &warp) {
    McWarp &exchange = warp.exchange;
    for (uint32_t unseen = warp.atCollective; unseen != 0;) {
        const uint32_t members = exchange.members[std::countr_zero(unseen)];
        const uint32_t present = unseen & lanesHolding(exchange.members, members);
        unseen &= ~present;
        if ((members & warp.alive & ~present) != 0)
            continue;
        forEachLane(present, [&](int lane) {
            exchange.received[lane] = exchange.offered[lane];
            exchange.members[lane] = members & present;
        });
        warp.atCollective &= ~present;
        warp.released |= present;
    }
}

// A barrier counts whole warps, however few of their threads are left (PTX ISA, "barrier").
void WarpScheduler::arrive(Warp &warp) {
    const McWarp &exchange = warp.exchange;
    while (warp.atBarrier != 0) {
        const int first = std::countr_zero(warp.atBarrier);
        const uint32_t number = exchange.barrier[first];
        const uint32_t lanes = warp.atBarrier & lanesHolding(exchange.barrier, number);
        warp.atBarrier &= ~lanes;
        warp.ready |= lanes & warp.passing;
        warp.held |= lanes & ~warp.passing;
        warp.passing &= ~lanes;

        Barrier &barrier = barriers[number % barriers.size()];
        barrier.arrived += McWarpSize;
        barrier.expected = exchange.threads[first];
        forEachLane(lanes, [&](int lane) { barrier.votes += exchange.offered[lane]; });
        if (barrier.expected != 0 && barrier.arrived >= barrier.expected)
            release(number % barriers.size());
    }
}

void WarpScheduler::release(uint32_t barrier) {
    const uint32_t votes = std::exchange(barriers[barrier], {}).votes;
    for (Warp &warp : warps) {
        const uint32_t lanes = warp.held & lanesHolding(warp.exchange.barrier, barrier);
        forEachLane(lanes, [&](int lane) { warp.exchange.received[lane] = votes; });
        warp.held &= ~lanes;
        warp.ready |= lanes;
    }
}

// Releases the barriers that wait only for threads that have exited (PTX ISA, "exit"). For a barrier with a thread
// count, that is certain only when the block is `stuck`.
bool WarpScheduler::releaseBarriers(bool stuck) {
    const size_t exited = (warps.size() - liveWarps) * McWarpSize;
    bool released = false;
    for (uint32_t number = 0; number < barriers.size(); ++number) {
        const Barrier &barrier = barriers[number];
        const size_t expected = barrier.expected != 0 ? barrier.expected : warps.size() * McWarpSize;
        if (barrier.arrived != 0 && (stuck || barrier.expected == 0) && barrier.arrived + exited >= expected) {
            release(number);
            released = true;
        }
    }
    return released;
}

} // namespace microcuda::cpu
