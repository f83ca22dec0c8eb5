#include "libcuda/check/meetings.h"

#include <fmt/core.h>

#include <utility>

namespace microcuda::check {
namespace {

// Those that exited lanes leave behind never end, and the oldest make room.
constexpr size_t mostGatherings = 32;

// Calls `visit(lanes, mask)` for each member mask that lanes of `step` give.
template <class Visit>
void forEachMask(const Step &step, Visit visit) {
    for (uint32_t rest = step.lanes; rest != 0;) {
        const auto mask = static_cast<uint32_t>(step.valueOf(std::countr_zero(rest)));
        uint32_t lanes = rest;
        if (step.groups() != 1 || step.pattern->stride != 0)
            forEachLane(rest, [&](unsigned lane) {
                lanes &= static_cast<uint32_t>(step.valueOf(lane)) == mask ? UINT32_MAX : ~(1U << lane);
            });
        visit(lanes, mask);
        rest &= ~lanes;
    }
}

} // namespace

void Meetings::startBlock(uint32_t threads) {
    warps.assign((threads + McWarpSize - 1) / McWarpSize, {.present = UINT32_MAX});
    warps.back().present >>= -threads % McWarpSize;
    blockWait = {};
}

// Whole warps may reach a named barrier from different places. __syncthreads, which is barrier 0, allows no such thing.
void Meetings::compareBarriers(const Wait &wait, const Wait &other) {
    const bool isOneWarp = wait.thread / McWarpSize == other.thread / McWarpSize;
    const bool mayDiverge = wait.site->mayDiverge || other.site->mayDiverge || (wait.barrier != 0 && !isOneWarp);
    if (wait.barrier == other.barrier && (wait.site == other.site || mayDiverge))
        return;
    reporter.report(Kind::DivergentBarrier, *wait.site, wait.thread, [&] {
        return fmt::format("waits at this barrier, while {} waits at the one at {}", reporter.nameOf(other.thread),
                           placeOf(*other.site));
    });
}

void Meetings::reachBarrier(const Step &step, uint64_t threads) {
    const Wait wait = {step.site, step.firstThread + step.leader(),
                       static_cast<uint32_t>(step.valueOf(step.leader()) % barriersPerBlock)};
    Warp &warp = warps[step.warp()];
    if (threads != 0)
        ordering.release(step.warp(), wait.barrier);
    if (step.site->event == Event::ArriveAtBarrier)
        return;

    if (threads == 0 && blockWait.site)
        compareBarriers(wait, blockWait);
    else if (threads == 0)
        blockWait = wait;
    if (warp.atBarrier != 0 && (threads != 0 || warp.wait.site != blockWait.site))
        compareBarriers(wait, warp.wait);
    warp.wait = wait;
    warp.atBarrier |= step.lanes;
    if (!warp.gatherings.empty())
        findStalemates(step.warp(), *step.site, step.lanes, UINT32_MAX);
}

// The first lanes to leave show that all have arrived.
bool Meetings::leaveBarrier(const Step &step, uint64_t threads) {
    const unsigned barrier = step.valueOf(step.leader()) % barriersPerBlock;
    const auto release = [](Warp &warp) { warp.released |= std::exchange(warp.atBarrier, 0); };
    Warp &warp = warps[step.warp()];
    const bool isFirst = (warp.released & step.lanes) == 0;
    const bool isOfBlock = isFirst && (threads == 0 || (blockWait.site && blockWait.barrier == barrier));
    if (isOfBlock) {
        std::ranges::for_each(warps, release);
        blockWait = {};
        ordering.syncBlock();
    } else if (isFirst) {
        release(warp);
        ordering.acquire(step.warp(), barrier);
    }
    warp.released &= ~step.lanes;
    return isOfBlock;
}

void Meetings::reachCollective(const Step &step) {
    Warp &warp = warps[step.warp()];
    warp.atWarpSync |= step.lanes;
    forEachMask(step, [&](uint32_t lanes, uint32_t mask) {
        forEachLane(lanes & ~mask, [&](unsigned lane) {
            reporter.report(Kind::DivergentBarrier, *step.site, step.firstThread + lane, [&] {
                return fmt::format("the mask {:#010x} leaves out its caller, lane {}", mask, lane);
            });
        });
        const uint32_t members = mask & warp.present;
        if ((lanes & mask) != 0 && (members != (lanes & mask) || !warp.gatherings.empty()))
            gather(step, lanes & mask, members);
    });
}

// A collective waits for its members to reach one of the same kind, with the same mask (PTX ISA, "shfl.sync").
void Meetings::gather(const Step &step, uint32_t lanes, uint32_t members) {
    Warp &warp = warps[step.warp()];
    std::vector<Gathering> &all = warp.gatherings;
    const auto isAlike = [&](const Gathering &other) {
        return other.members == members && other.site->collective == step.site->collective;
    };
    uint32_t rest = lanes;
    for (Gathering &other : all)
        if (isAlike(other))
            rest &= std::exchange(other.arrived, other.arrived | rest);
    std::erase_if(all, [](const Gathering &other) { return other.missing() == 0; });
    findStalemates(step.warp(), *step.site, lanes, members);

    const auto isSame = [&](const Gathering &other) { return isAlike(other) && other.arrived == rest; };
    if (rest != 0 && rest != members && std::ranges::none_of(all, isSame)) {
        if (all.size() == mostGatherings)
            all.erase(all.begin());
        all.push_back({step.site, members, rest});
    }
    if (warp.atBarrier != 0)
        findStalemates(step.warp(), *warp.wait.site, warp.atBarrier, UINT32_MAX);
}

void Meetings::findStalemates(unsigned warp, const Site &site, uint32_t lanes, uint32_t awaited) {
    std::erase_if(warps[warp].gatherings, [&](const Gathering &gathering) {
        const uint32_t absent = gathering.missing() & lanes;
        if (absent == 0 || (gathering.arrived & awaited) == 0)
            return false;
        const unsigned thread = (warp * McWarpSize) + std::countr_zero(gathering.arrived);
        reporter.report(Kind::DivergentBarrier, *gathering.site, thread, [&] {
            return fmt::format("the mask {:#010x} includes lane {}, which waits instead at {}", gathering.members,
                               std::countr_zero(absent), placeOf(site));
        });
        return true;
    });
}

// As at a barrier, the first lanes to leave stand for all.
void Meetings::leaveWarpSync(const Step &step) {
    Warp &warp = warps[step.warp()];
    forEachMask(step, [&](uint32_t lanes, uint32_t mask) {
        if ((warp.atWarpSync & lanes) == 0)
            return;
        ordering.syncLanes(step.warp(), mask);
        warp.atWarpSync &= ~mask;
    });
}

void Meetings::reportDeadlock() {
    const auto report = [&](const Site &site, unsigned thread) {
        reporter.report(Kind::DivergentBarrier, site, thread, [] {
            return std::string("waits here for threads that never come, so the block is deadlocked");
        });
    };
    for (unsigned index = 0; index < warps.size(); ++index) {
        const Warp &warp = warps[index];
        if (warp.atBarrier != 0)
            report(*warp.wait.site, warp.wait.thread);
        else if (!warp.gatherings.empty())
            report(*warp.gatherings.back().site,
                   (index * McWarpSize) + std::countr_zero(warp.gatherings.back().arrived));
    }
}

} // namespace microcuda::check
