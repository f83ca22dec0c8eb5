// Integer instructions that the manual defines by a loop.
#include "ptx-frontend/library/bits.h"

namespace microcuda::ptx {

// fns: a binary search, in a word turned so that the search runs upward.
extern "C" uint32_t mc_find_nth_set(uint32_t mask, uint32_t base, int32_t offset) {
    const bool downward = offset < 0;
    const uint32_t turn = choose(downward, 31U, 0U);
    const uint32_t span = choose(offset == 0, 1U, ~0U) << ((base ^ turn) % 32);
    const uint32_t candidates = choose(downward, __builtin_bitreverse32(mask), mask) & span;
    const uint32_t wanted = max(choose<uint32_t>(downward, -static_cast<uint32_t>(offset), offset), 1U);
    const auto hasEnough = [&](uint32_t bits) { return static_cast<uint32_t>(__builtin_popcount(bits)) >= wanted; };

    uint32_t position = 0;
#pragma unroll
    for (uint32_t step = 16; step > 0; step /= 2)
        position += choose(hasEnough(candidates & ~(~0U << (position + step))), 0U, step);
    const uint32_t otherwise = choose(offset == INT32_MIN, 0U, ~0U); // the hardware cannot negate that offset
    return choose(choose(base < 32, hasEnough(candidates), false), position ^ turn, otherwise);
}

} // namespace microcuda::ptx
