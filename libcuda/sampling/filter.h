// From stored values to results: the conversion of one texel, and the weighted sum of many.
#pragma once

#include "libcuda/sampling/lanes.h"

namespace microcuda::sampling::inline MICROCUDA_SAMPLING_TARGET {

constexpr int32_t signBit = INT32_MIN, infinityBits = 0x7f800000;

// Unlike the CPU's conversion, this leaves a signalling NaN as it is.
MICROCUDA_INLINE Int widenHalf(Int half) {
    const Int magnitude = half & 0x7fff;
    const Int normal = (magnitude << 13) + (magnitude >= 0x7c00 ? splat((255 - 31) << 23) : (127 - 15) << 23);
    return (magnitude < 0x400 ? asInt(convert<Float>(magnitude) * 0x1p-24F) : normal) | half >> 15 << 31;
}

// Rounds to nearest even.
MICROCUDA_INLINE Int narrowToHalf(Int bits) {
    const Int magnitude = min(bits & ~signBit, infinityBits + 1);
    const Int normal = (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    const Int subnormal = asInt(asFloat(magnitude) + 0.5F) - asInt(splat(0.5F));
    const Int finite = magnitude < (127 - 14) << 23 ? subnormal : min(normal, 0x7c00);
    return magnitude > infinityBits ? 0x7fff : finite | (bits >> 16 & 0x8000);
}

MICROCUDA_INLINE Int normalize(Int value, int32_t largest, bool isSigned) {
    if (largest == 255) {
        // The quotient repeats the byte for ever. Both products are exact, and six bytes decide the rounding.
        const Float byte = convert<Float>(value);
        return asInt(byte * 0x010101p-24F + byte * 0x010101p-48F);
    }
    return asInt(convert<Float>(isSigned ? max(value, -largest) : value) / static_cast<float>(largest));
}

// What an unfiltered fetch gives.
MICROCUDA_INLINE Int decode(Int value, TexelFormat format, unsigned channel) {
    switch (format.encodingOf(channel)) {
    case Encoding::Unsigned:
    case Encoding::Signed:
        return value;
    case Encoding::Float:
        return format.bits == 16 ? widenHalf(value) : value;
    case Encoding::Srgb:
        return lookUp(srgbTable(), value) & ~0xff;
    case Encoding::Packed:
        return channel < 3 ? normalize(value >> 6, 1023, false) : normalize(value, 65535, false);
    default:
        return normalize(value, (1 << (format.bits - format.isSigned())) - 1, format.isSigned());
    }
}

// The upper neighbour's part of a weight, rounded to nearest.
MICROCUDA_INLINE Int upperShare(Int weight, Int fraction, bool tiesGoUp) {
    return (weight * fraction + (one / 2 - 1 + tiesGoUp)) >> fractionBits;
}

// Divides a weight among the texels of a Quad.
MICROCUDA_INLINE Words quadWeights(Int weight, Int xFraction, Int yFraction) {
    const Int right = upperShare(weight, xFraction, true), left = weight - right;
    const Int leftUpper = upperShare(left, yFraction, false), rightUpper = upperShare(right, yFraction, true);
    return {{left - leftUpper, leftUpper, right - rightUpper, rightUpper}};
}

MICROCUDA_INLINE Double powerOfTwo(Int exponent) { return std::bit_cast<Double>(convert<Long>(exponent + 1023) << 52); }

// The sum of weights times 32-bit values needs 40 bits, so it is taken in two parts.
MICROCUDA_INLINE Double wideSum(const Words &values, const Words &weights, bool isSigned) {
    Int high{}, low{};
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) {
        high += weights[i] * (isSigned ? values[i] >> 16 : Int(asUnsigned(values[i]) >> 16));
        low += weights[i] * (values[i] & 0xffff);
    }
    return convert<Double>(high) * 0x1p16 + convert<Double>(low);
}

MICROCUDA_INLINE Int narrowSum(const Words &values, const Words &weights) {
    return weights[0] * values[0] + weights[1] * values[1] + weights[2] * values[2] + weights[3] * values[3];
}

// The hardware's sum of floats. Each quad is aligned to its largest exponent and added exactly, and the running total
// keeps a few bits more than the result. A double holds that without rounding.
class FloatSum {
public:
    // `lanes` says which lanes have this quad at all. An sRGB value carries its exponent as srgbTable() does.
    MICROCUDA_INLINE void add(TexelFormat format, Words values, const Words &weights, Mask lanes, bool isFirst) {
        const bool isSingle = format.bits == 32, isSrgb = format.encoding == Encoding::Srgb;
        signs &= (values[0] & values[1] & values[2] & values[3]) | ~lanes;
        if (!isSrgb)
            setAsideNonFinite(values, lanes);

        Int top = splat(isSingle ? 1 : 127 - 14);
#pragma unroll
        for (unsigned i = 0; i < 4; ++i) {
            const Int exponent = (isSrgb ? values[i] : values[i] >> 23) & 0xff;
            const Mask counts = min(weights[i], exponent) != 0; // subnormal singles do not
            values[i] &= isSrgb ? counts & ~0xff : counts;
            top = max(top, exponent & counts);
        }
        top -= 127;

        // One factor could not reach from every exponent.
        const int alignedBits = isSingle ? 28 : (isSrgb ? 8 : 15);
        const Float toUnit = asFloat((128 - top) << 23);
#pragma unroll
        for (Int &value : values.word)
            value = convert<Int>(asFloat(value) * toUnit * static_cast<float>(1 << (alignedBits - 2)));
        const Double units = isSingle ? wideSum(values, weights, true) : convert<Double>(narrowSum(values, weights));
        const Double quad = units * powerOfTwo(top + 1 - alignedBits - fractionBits);

        const Int needed = ((top + 3) & ~3) - (isSingle ? 24 : 11) - 6 - fractionBits;
        scale = isFirst ? needed : max(scale, needed);
        if (isFirst) {
            total = quad;
        } else {
            const Double toScale = powerOfTwo(-scale);
            total = (floor(total * toScale) + floor(quad * toScale)) * powerOfTwo(scale);
        }
    }

    // Ties go away from zero, so rounding is adding half a unit to the magnitude and cutting.
    MICROCUDA_INLINE Int finish(TexelFormat format) const {
        constexpr int64_t singleUnit = 1 << (52 - 23);
        const Long bits = std::bit_cast<Long>(total) + (format.bits == 32 ? singleUnit / 2 : 0);
        const Int single = asInt(convert<Float>(std::bit_cast<Double>(bits & -singleUnit)));
        Int magnitude = single & ~signBit;
        if (format.bits == 32)
            magnitude = magnitude >= 1 << 23 ? magnitude : 0;
        else
            magnitude = magnitude >= (127 - 14) << 23
                            ? (magnitude + 0x1000) & ~0x1fff
                            : asInt(floor(floor(asFloat(magnitude) * 0x1p25F) * 0.5F + 0.5F) * 0x1p-24F);
        const Int finite = magnitude | ((single | signs) & signBit);
        if (!anyNonFinite) [[likely]]
            return finite;
        const int32_t nan = format.bits == 32 ? 0x7fffffff : 0x7fffe000;
        return nonFinite == 0 ? finite : (abs(nonFinite) > 0 ? asInt(nonFinite) : nan);
    }

private:
    // Infinities and NaNs spread whatever their weight.
    MICROCUDA_INLINE void setAsideNonFinite(Words &values, Mask lanes) {
        const auto exponent = [&](unsigned i) { return values[i] & infinityBits; };
        if (!any(max(max(exponent(0), exponent(1)), max(exponent(2), exponent(3))) == infinityBits)) [[likely]]
            return;
        anyNonFinite = true;
#pragma unroll
        for (unsigned i = 0; i < 4; ++i) {
            const Mask isFinite = exponent(i) != infinityBits;
            nonFinite += asFloat(values[i] & lanes & ~isFinite);
            values[i] &= isFinite;
        }
    }

    Double total{};
    Int scale{};
    Int signs = splat(-1); // a sum of zero is negative if every texel is
    Float nonFinite{};
    bool anyNonFinite = false;
};

// What a filtered fetch gives for the weighted sum of a channel of 8 or 16 bits.
MICROCUDA_INLINE Int finishSum(Int sum, TexelFormat format) {
    const auto rounded = [](Int fixed) { return (fixed + one / 2) >> fractionBits; };
    if (format.isInteger())
        return rounded(sum);
    if (format.isSigned())
        return normalize(format.bits == 8 ? sum + (((sum >> 4) + (sum >> 12) + 4) >> 3) : rounded(sum), 32767, true);
    return normalize(rounded(format.bits == 8 ? sum * 257 : sum), 65535, false);
}

// The weighted sum of one channel over up to four quads, whose weights come to `one`.
class ChannelSum {
public:
    MICROCUDA_INLINE void add(TexelFormat format, unsigned channel, Words values, const Words &weights,
                              Mask lanes = splat(-1), bool isFirst = true) {
        const Encoding encoding = format.encodingOf(channel);
        if (encoding == Encoding::Float || encoding == Encoding::Srgb) {
#pragma unroll
            for (Int &value : values.word)
                value = encoding == Encoding::Srgb ? lookUp(srgbTable(), value) : decode(value, format, channel);
            floats.add(format, values, weights, lanes, isFirst);
        } else if (format.bits == 32) {
            wide += wideSum(values, weights, format.isSigned());
        } else {
            narrow += narrowSum(values, weights);
        }
    }

    MICROCUDA_INLINE Int finish(TexelFormat format, unsigned channel) const {
        const Encoding encoding = format.encodingOf(channel);
        if (encoding == Encoding::Float || encoding == Encoding::Srgb)
            return floats.finish(format);
        return format.bits == 32 ? convert<Int>(convert<Long>(wide) >> fractionBits) : finishSum(narrow, format);
    }

private:
    Int narrow{};
    Double wide{};
    FloatSum floats;
};

} // namespace microcuda::sampling::inline MICROCUDA_SAMPLING_TARGET
