// Fused multiply-add without the instruction: for f64 in the directed modes, and for CPUs that lack it.
#include "ptx-frontend/library/bits.h"

namespace microcuda::ptx {
namespace {

// 128 bits as two halves, which vectorise where an i128 would not.
struct Wide {
    uint64_t high, low;
};

Wide operator+(Wide a, Wide b) { return {a.high + b.high + (a.low + b.low < a.low), a.low + b.low}; }

Wide operator-(Wide a) { return {~a.high + (a.low == 0), -a.low}; }

// Both are below 2^63, so the middle terms cannot overflow.
Wide multiply(uint64_t a, uint64_t b) {
    const uint64_t aLow = a & UINT32_MAX, aHigh = a >> 32, bLow = b & UINT32_MAX, bHigh = b >> 32;
    const uint64_t middle = aLow * bHigh + aHigh * bLow;
    return Wide{aHigh * bHigh, aLow * bLow} + Wide{middle >> 32, middle << 32};
}

// Shifts right by less than 64, and sets the last bit if any that was lost was set.
uint64_t shiftSticky(uint64_t x, uint64_t count) { return x >> count | (x << 1 << (63 - count) != 0); }

Wide shiftSticky(Wide x, uint64_t count) {
    count = min<uint64_t>(count, 127);
    x = choose(count >= 64, Wide{0, x.high | (x.low != 0)}, x);
    count %= 64;
    return {x.high >> count, x.high << 1 << (63 - count) | shiftSticky(x.low, count)};
}

// The magnitude significand * 2^(exponent - 62), with bit 62 of the significand set unless it is zero.
struct Unpacked {
    uint64_t significand;
    int64_t exponent;
};

Unpacked unpack(double x) {
    const bool subnormal = abs(x) < 0x1p-1022;
    const uint64_t bits = bitsOf(choose(subnormal, abs(x) * 0x1p64, abs(x)));
    const int64_t exponent = static_cast<int64_t>(bits >> 52) - choose(subnormal, 1023 + 64, 1023);
    return {choose<uint64_t>(x == 0, 0, bits << 12 >> 2 | 1ULL << 62), choose<int64_t>(x == 0, -4096, exponent)};
}

// Of x * 2^(exponent - 124), where x is below 2^127.
Unpacked normalise(Wide x, int64_t exponent) {
    const bool isShort = x.high == 0;
    x = choose(isShort, Wide{x.low >> 1, x.low << 63}, x);
    const int64_t count = __builtin_clzll(x.high | 1) - 1;
    const uint64_t high = x.high << count | x.low >> 1 >> (63 - count);
    return {high | (x.low << count != 0), exponent + 2 - count - choose(isShort, 63, 0)};
}

double round(Unpacked x, bool negative, Rounding mode) {
    const int64_t exponent = min<int64_t>(max<int64_t>(x.exponent, -1022), 1024);
    const uint64_t digits = shiftSticky(x.significand, min<int64_t>(max<int64_t>(exponent - x.exponent, 0), 63));
    const bool away = roundsAway(mode, negative);
    const uint64_t bias = mode == Rounding::Nearest ? 0x1FF + (digits >> 10 & 1) : choose(away, 0x3FF, 0);
    const uint64_t bits = (static_cast<uint64_t>(exponent + 1022) << 52) + ((digits + bias) >> 10);
    const uint64_t limit = bitsOf(double{infinity}) - (mode != Rounding::Nearest && !away);
    return fromBits(min(bits, limit) | uint64_t{negative} << 63);
}

[[gnu::always_inline]] double fusedMultiplyAdd(double a, double b, double c, Rounding mode) {
    const Unpacked x = unpack(a), y = unpack(b), z = unpack(c);
    const Wide product = multiply(x.significand, y.significand), addend = {z.significand >> 2, 0};
    const bool productSign = signOf(a) != signOf(b);

    // The product's low 20 bits are zero, so a shift loses bits only where little can cancel.
    const int64_t gap = x.exponent + y.exponent - z.exponent;
    const Wide lesser = shiftSticky(choose(gap >= 0, addend, product), abs(gap));
    const Wide sum = choose(gap >= 0, product, addend) + choose(productSign != signOf(c), -lesser, lesser);
    const bool crossed = sum.high >> 63;
    const Unpacked exact = normalise(choose(crossed, -sum, sum), z.exponent + max<int64_t>(gap, 0));
    double result = round(exact, choose(gap >= 0, productSign, signOf(c)) != crossed, mode);
    result = choose((sum.high | sum.low) == 0, mode == Rounding::Down ? -0.0 : 0.0, result);

    // A product that is zero or not finite is exact, and a finite one does not matter beside an infinite addend.
    const auto isOrdinary = [](double factor) { return choose(factor != 0, abs(factor) < infinity, false); };
    result = choose(abs(c) < infinity, result, c + c);
    return choose(choose(isOrdinary(a), isOrdinary(b), false), result, exactSum(a * b, c, mode).nearest);
}

} // namespace

extern "C" {

double mc_fma_f64(double a, double b, double c, Rounding mode) { return fusedMultiplyAdd(a, b, c, mode); }

double mc_soft_fma_f64(double a, double b, double c) { return fusedMultiplyAdd(a, b, c, Rounding::Nearest); }

float mc_soft_fma_f32(float a, float b, float c) {
    return static_cast<float>(exactSum<double>(double{a} * b, c).odd());
}

} // extern "C"

} // namespace microcuda::ptx
