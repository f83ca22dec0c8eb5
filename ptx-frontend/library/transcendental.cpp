// ex2, lg2, sin, cos and tanh, each well inside the manual's error bound and with no table, so that they vectorise.
// The coefficients are minimax fits of the relative error, rounded one at a time from the lowest power up.
#include "ptx-frontend/library/bits.h"

namespace microcuda::ptx {
namespace {

template <class... Rest>
float polynomial(float x, float constant, Rest... rest) {
    if constexpr (sizeof...(rest) == 0)
        return constant;
    else
        return fma(polynomial(x, rest...), x, constant);
}

// Adding this rounds a float below 2^22 to an integer, which it leaves in the low bits.
constexpr float rounder = 0x1.8p23F;

// For x in [-126, 128).
float normalPower(float x) {
    const float shifted = x + rounder;
    const float power = polynomial(x - (shifted - rounder), 1.0F, 0.6931472F, 0.24022648F, 0.055503596F, 0.009618499F,
                                   0.0013390972F, 0.00015329331F);
    return fromBits(bitsOf(power) + (bitsOf(shifted) << 23));
}

// sin(x + phase * pi), for x >= 0 and a phase of 0 or 1/2. Like the hardware's, it takes huge angles for whole turns.
float sine(float x, float phase) {
    x = choose(x < 0x1p23F, x, x * 0);
    const float shifted = fma(x, 0.31830987F, phase) + rounder;
    const float halfTurns = shifted - rounder - phase;
    const float angle = fma(halfTurns, 8.742278e-8F, fma(halfTurns, -3.1415927F, x));
    const float square = angle * angle;
    const float tail = polynomial(square, -0.1666666F, 0.0083330665F, -0.00019809374F, 2.604806e-6F);
    const float value = fma(angle * square, tail, angle);
    return fromBits(bitsOf(choose(abs(value) > 1, copySign(1.0F, value), value)) ^ bitsOf(shifted) << 31);
}

} // namespace

extern "C" {

float mc_exp2(float x, uint32_t flush) {
    const bool subnormal = !flush && x < -126;
    const float raised = choose(subnormal, x + 32, x);
    const float power = choose(raised < -126, 0.0F, normalPower(raised)) * choose(subnormal, 0x1p-32F, 1.0F);
    return choose(x < 128, power, x + infinity);
}

float mc_log2(float x, uint32_t flush) {
    const bool subnormal = abs(x) < smallestNormal;
    const bool scaled = !flush && subnormal;
    const uint32_t bits = bitsOf(choose(scaled, x * 0x1p32F, x));
    const int32_t exponent = static_cast<int32_t>(bits - bitsOf(0.70710677F)) >> 23;
    const float excess = fromBits(bits - (static_cast<uint32_t>(exponent) << 23)) - 1;
    const float slope = polynomial(excess, 1.442695F, -0.7213474F, 0.480909F, -0.36070055F, 0.28795248F, -0.23901528F,
                                   0.21549083F, -0.20678721F, 0.12581609F);
    const float logarithm = fma(excess, slope, static_cast<float>(exponent - choose(scaled, 32, 0)));
    const float unlessZero = choose(x > 0, choose(x < infinity, logarithm, x), __builtin_nanf(""));
    return choose(flush ? subnormal : x == 0, -infinity, unlessZero);
}

float mc_sin(float x) { return fromBits(bitsOf(sine(abs(x), 0)) ^ uint32_t{signOf(x)} << 31); }

float mc_cos(float x) { return sine(abs(x), 0.5F); }

float mc_tanh(float x) {
    const float small = abs(x) * polynomial(x * x, 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315);
    const float large = 1 - 2 / (normalPower(min(abs(x), 16.0F) * 2.88539F) + 1);
    return copySign(choose(abs(x) >= 0.25F, large, small), x);
}

} // extern "C"

} // namespace microcuda::ptx
