// Conversions between f32 and the shorter float formats.
#include "ptx-frontend/library/bits.h"

namespace microcuda::ptx {
namespace {

uint32_t shiftRounding(uint32_t digits, uint32_t count, Rounding mode, bool negative) {
    const uint32_t lost = (1U << count) - 1;
    const uint32_t bias =
        mode == Rounding::Nearest ? lost / 2 + (digits >> count & 1) : choose(roundsAway(mode, negative), lost, 0U);
    return (digits + bias) >> count;
}

// The encoding of |x| if the format's exponents went on for ever.
uint32_t roundMagnitude(float x, uint32_t exponentBits, uint32_t mantissaBits, Rounding mode) {
    const uint32_t bits = bitsOf(abs(x));
    if (exponentBits == 8)
        return shiftRounding(bits, 23 - mantissaBits, mode, signOf(x));

    // Move the exponent to the format's bias, or for a subnormal result make the hidden bit plain.
    const uint32_t leastNormal = 129 - (1U << (exponentBits - 1));
    const uint32_t exponent = min(max(bits >> 23, 1U), leastNormal);
    const uint32_t count = min(23 - mantissaBits + leastNormal - exponent, 25U);
    return shiftRounding(bits - ((exponent - 1) << 23), count, mode, signOf(x));
}

} // namespace

extern "C" {

// Encodes x as f16, bf16, e5m2 or e4m3. `finite` is .satfinite, which e4m3 needs since it has no infinity.
[[gnu::always_inline]] uint32_t mc_encode(float x, uint32_t exponentBits, uint32_t mantissaBits, Rounding mode,
                                          uint32_t finite) {
    const uint32_t nan = (1U << (exponentBits + mantissaBits)) - 1;
    const uint32_t largest = exponentBits == 4 ? nan - 1 : nan - (1U << mantissaBits);
    const bool reachesInfinity =
        choose(abs(x) == infinity, true, mode == Rounding::Nearest || roundsAway(mode, signOf(x)));
    const uint32_t magnitude =
        min(roundMagnitude(x, exponentBits, mantissaBits, mode), largest + (!finite && reachesInfinity));
    return choose(isNaN(x), nan, magnitude | uint32_t{signOf(x)} << (exponentBits + mantissaBits));
}

// As F16C and AArch64 convert: a NaN becomes quiet, and keeps its sign and what fits of its payload.
uint16_t mc_soft_float_to_half(float x) {
    const uint32_t nan = 0x7E00 | (bitsOf(x) >> 16 & 0x8000) | (bitsOf(x) >> 13 & 0x3FF);
    return choose(isNaN(x), nan, mc_encode(x, 5, 10, Rounding::Nearest, false));
}

float mc_soft_half_to_float(uint16_t half) {
    const uint32_t magnitude = half & 0x7FFFU;
    uint32_t bits = (magnitude << 13) + (choose(magnitude >= 0x7C00, 255U - 31, 127U - 15) << 23);
    bits = choose(magnitude < 0x400, bitsOf(static_cast<float>(magnitude) * 0x1p-24F), bits);
    return fromBits(bits | choose(magnitude > 0x7C00, 1U << 22, 0U) | (half & 0x8000U) << 16);
}

} // extern "C"

} // namespace microcuda::ptx
