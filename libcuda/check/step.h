// One instruction as a warp runs it, and the addresses that it touches.
#pragma once

#include "pack/check_abi.h"

#include <algorithm>
#include <bit>

namespace microcuda::check {

template <class Visit>
void forEachLane(uint32_t lanes, Visit visit) {
    for (; lanes != 0; lanes &= lanes - 1)
        visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

struct Step {
    unsigned warp() const { return firstThread / McWarpSize; }
    unsigned leader() const { return std::countr_zero(lanes); }
    unsigned groups() const { return McWarpSize >> pattern->groupBits; }
    uint64_t valueOf(unsigned lane) const { return bases[lane >> pattern->groupBits] + pattern->offsets[lane]; }

    // True only if each lane's access is aligned, and within the `size` bytes from `start`. Idle lanes may make it
    // false.
    bool surelyFits(uint64_t start, uint64_t size) const {
        const uint64_t last = start + size - site->bytes;
        uint64_t signs = size - site->bytes; // with no comparison, the loop over lanes vectorises for any CPU
        uint64_t bits = pattern->bits;
        const auto include = [&](uint64_t base, int32_t lowest, int32_t highest) {
            signs |= (base + lowest - start) | (last - base - lowest) | (last - base - highest);
            bits |= base;
            return true;
        };
        if (pattern->groupBits == 0)
            for (unsigned lane = 0; lane < McWarpSize; ++lane)
                include(bases[lane], 0, 0);
        else
            allGroups([&](uint32_t, uint64_t base, int32_t low, int32_t high) { return include(base, low, high); });
        return static_cast<int64_t>(signs) >= 0 && (bits & (site->alignment - 1)) == 0;
    }

    // Covers the bytes that the lanes touch with calls of `visit(start, bytes)`, until one gives false. A span of up to
    // `slack` bytes may have gaps. Lanes share a byte of a span only if the stride is 0, or there is slack.
    template <class Visit>
    bool allSpans(uint32_t slack, Visit visit) const {
        const uint32_t bytes = site->bytes;
        const auto byLane = [&](uint32_t some) {
            for (; some != 0; some &= some - 1)
                if (!visit(valueOf(std::countr_zero(some)), bytes))
                    return false;
            return true;
        };
        if (pattern->groupBits == 0)
            return byLane(lanes);
        return allGroups([&](uint32_t active, uint64_t base, int32_t lowest, int32_t highest) {
            const uint32_t hull = highest - lowest + bytes;
            const bool areNeighbours = ((active + (active & -active)) & active) == 0;
            const bool isDense = hull == bytes || (pattern->stride == site->bytes && areNeighbours);
            return isDense || hull <= slack ? visit(base + lowest, hull) : byLane(active);
        });
    }

    const Site *site;
    const Pattern *pattern;
    const uint64_t *bases;
    uint32_t firstThread, lanes;

private:
    // Calls `visit(active lanes, base, lowest offset, highest offset)` for each group that has any.
    template <class Visit>
    bool allGroups(Visit visit) const {
        const unsigned size = 1U << pattern->groupBits;
        const uint32_t firstGroup = UINT32_MAX >> (McWarpSize - size);
        for (unsigned first = 0; first < McWarpSize; first += size) {
            const uint32_t active = lanes & (firstGroup << first);
            if (active == 0)
                continue;
            int32_t lowest = pattern->lowest, highest = pattern->highest;
            if (active != firstGroup << first && pattern->stride != Pattern::noStride) {
                const int32_t one = pattern->offsets[std::countr_zero(active)];
                const int32_t other = pattern->offsets[std::bit_width(active) - 1];
                lowest = std::min(one, other);
                highest = std::max(one, other);
            }
            if (!visit(active, bases[first >> pattern->groupBits], lowest, highest))
                return false;
        }
        return true;
    }
};

} // namespace microcuda::check
