// Vectors of one or two of the CPU's registers. A warp is sampled one such group of lanes at a time.
//
// This header and those that include it are compiled once for each CPU level, which MICROCUDA_SAMPLING_TARGET names.
// Their namespace differs by level, so that the linker can never give one
// level another's instructions.
#pragma once

#include "libcuda/sampling/sampler.h"

#include <bit>
#include <cstdint>
#include <cstring>

#define MICROCUDA_INLINE [[gnu::always_inline]] inline

namespace microcuda::sampling::inline MICROCUDA_SAMPLING_TARGET {

constexpr CpuTarget thisTarget = CpuTarget::MICROCUDA_SAMPLING_TARGET;
// Two AVX2 registers at a time halve the cost of the branches and hide each other's latency.
constexpr unsigned groupSize = thisTarget == CpuTarget::X86V3 || thisTarget == CpuTarget::X86V4 ? 16 : 8;
constexpr uint32_t wholeGroup = (1U << groupSize) - 1;

template <class T>
using Vector [[gnu::vector_size(groupSize * sizeof(T))]] = T;

using Int = Vector<int32_t>;
using Unsigned = Vector<uint32_t>;
using Float = Vector<float>;
using Long = Vector<int64_t>;
using Double = Vector<double>;
using Mask = Int; // what comparisons give: each lane is 0 or -1

template <class To, class From>
MICROCUDA_INLINE To convert(From value) {
    return __builtin_convertvector(value, To);
}

MICROCUDA_INLINE Int splat(int32_t value) { return Int{} + value; }
MICROCUDA_INLINE Float splat(float value) { return value - Float{}; }
MICROCUDA_INLINE Int asInt(Float value) { return std::bit_cast<Int>(value); }
MICROCUDA_INLINE Float asFloat(Int bits) { return std::bit_cast<Float>(bits); }
MICROCUDA_INLINE Unsigned asUnsigned(Int value) { return std::bit_cast<Unsigned>(value); }

// Of floats, these give the second operand if the first is NaN.
template <class V, class Other>
MICROCUDA_INLINE V min(V a, Other b) {
    return a < b ? a : b;
}

template <class V, class Other>
MICROCUDA_INLINE V max(V a, Other b) {
    return a > b ? a : b;
}

template <class V, class Low, class High>
MICROCUDA_INLINE V clamp(V value, Low low, High high) {
    return min(max(value, low), high);
}

template <class V>
MICROCUDA_INLINE V floor(V value) {
    return __builtin_elementwise_floor(value);
}

template <class V>
MICROCUDA_INLINE V abs(V value) {
    return __builtin_elementwise_abs(value);
}

MICROCUDA_INLINE Mask outside(Int index, uint32_t size) { return asUnsigned(index) >= size; }
MICROCUDA_INLINE bool any(Mask mask) { return __builtin_reduce_or(mask) != 0; }

MICROCUDA_INLINE Int laneNumbers() {
    Int numbers;
    for (unsigned lane = 0; lane < groupSize; ++lane)
        numbers[lane] = static_cast<int32_t>(lane);
    return numbers;
}

MICROCUDA_INLINE Int lookUp(const uint32_t *table, Int index) {
    Int result;
    for (unsigned lane = 0; lane < groupSize; ++lane)
        result[lane] = static_cast<int32_t>(table[index[lane]]);
    return result;
}

// Four rows of results, or the words of a texel.
struct Words {
    Int word[4] = {};

    MICROCUDA_INLINE Int &operator[](unsigned index) { return word[index]; }
    MICROCUDA_INLINE Int operator[](unsigned index) const { return word[index]; }
};

// One group's share of an instruction's rows. Idle lanes read as a copy of an active one, so that no later step
// needs a mask and they never force a slow path.
class Group {
public:
    MICROCUDA_INLINE Group(unsigned first, uint32_t lanes, const Row *operands)
        : first(first), lanes(lanes >> first & wholeGroup), row(operands) {}

    MICROCUDA_INLINE Int next() {
        const uint32_t *words = *row++ + first;
        Int values;
        std::memcpy(&values, words, sizeof values);
        if (lanes == wholeGroup) [[likely]]
            return values;
        return active() ? values : static_cast<int32_t>(words[__builtin_ctz(lanes)]);
    }

    MICROCUDA_INLINE Mask active() const { return (splat(static_cast<int32_t>(lanes)) >> laneNumbers() & 1) != 0; }

    MICROCUDA_INLINE void give(const Words &values, Row *results) const {
        for (unsigned i = 0; i < 4; ++i)
            std::memcpy(results[i] + first, &values.word[i], sizeof(Int));
    }

    const unsigned first;
    const uint32_t lanes;

private:
    const Row *row;
};

} // namespace microcuda::sampling::inline MICROCUDA_SAMPLING_TARGET
