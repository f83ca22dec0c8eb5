// What the device library's sources share. They run in every lane of a vector, idle ones too, so they are defined
// for every operand and choose between values instead of branching. Formats and modes are constants at each call.
#pragma once

#include "ptx-frontend/library/rounding.h"

#include <stdint.h>

namespace microcuda::ptx {

constexpr float infinity = __builtin_inff();
constexpr float smallestNormal = 0x1p-126F;

inline uint32_t bitsOf(float x) { return __builtin_bit_cast(uint32_t, x); }
inline uint64_t bitsOf(double x) { return __builtin_bit_cast(uint64_t, x); }
inline float fromBits(uint32_t bits) { return __builtin_bit_cast(float, bits); }
inline double fromBits(uint64_t bits) { return __builtin_bit_cast(double, bits); }

// Unlike ?:, this evaluates both sides, so it never becomes a branch.
template <class T>
T choose(bool condition, T ifTrue, T ifFalse) {
    return condition ? ifTrue : ifFalse;
}

template <class T>
T abs(T x) {
    return __builtin_elementwise_abs(x);
}

template <class T>
T min(T a, T b) {
    return choose(a < b, a, b);
}

template <class T>
T max(T a, T b) {
    return choose(a > b, a, b);
}

template <class T>
T fma(T a, T b, T c) {
    return __builtin_elementwise_fma(a, b, c);
}

template <class T>
T copySign(T magnitude, T sign) {
    return __builtin_elementwise_copysign(magnitude, sign);
}

template <class T>
bool signOf(T x) {
    return bitsOf(x) >> (8 * sizeof(T) - 1);
}

template <class T>
bool isNaN(T x) {
    return __builtin_isunordered(x, x);
}

inline bool roundsAway(Rounding mode, bool negative) { return mode == choose(negative, Rounding::Down, Rounding::Up); }

// A result rounded to nearest, and on which side of it the true value lies. Every other rounding follows from that.
template <class T>
struct Rounded {
    T nearest;
    bool trueIsLess, trueIsGreater;

    bool trueIsSmaller() const { return choose(signOf(nearest), trueIsGreater, trueIsLess); }
    bool trueIsLarger() const { return choose(signOf(nearest), trueIsLess, trueIsGreater); }

    T directed(Rounding mode) const {
        if (mode == Rounding::Nearest)
            return nearest;
        const bool away = roundsAway(mode, signOf(nearest));
        return fromBits(bitsOf(nearest) + (away & trueIsLarger()) - (!away & trueIsSmaller()));
    }

    // Toward zero, with the last bit set if any was lost. To round this again, in any mode, to a format two or more
    // bits shorter is to round the true value once.
    T odd() const { return fromBits((bitsOf(nearest) - trueIsSmaller()) | (trueIsLess | trueIsGreater)); }
};

// Dekker's exact sum. An overflow leaves an infinite error of the right sign, and an infinite operand a NaN.
template <class T>
Rounded<T> exactSum(T a, T b) {
    const bool ordered = abs(a) >= abs(b);
    const T sum = a + b;
    const T error = choose(ordered, b, a) - (sum - choose(ordered, a, b));
    return {sum, error < 0, error > 0};
}

// Operands that cancel give -0 when rounding down, and otherwise +0.
template <class T>
Rounded<T> exactSum(T a, T b, Rounding mode) {
    Rounded<T> sum = exactSum(a, b);
    if (mode == Rounding::Down)
        sum.nearest = choose(sum.nearest == 0, -(-a - b), sum.nearest);
    return sum;
}

inline Rounded<float> narrowed(double x) {
    const auto nearest = static_cast<float>(x);
    return {nearest, x<nearest, x> nearest};
}

} // namespace microcuda::ptx
