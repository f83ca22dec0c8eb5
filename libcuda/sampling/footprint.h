// The texels that one sample reads from one slice of one level, and their channels.
#pragma once

#include "libcuda/sampling/addressing.h"
#include "libcuda/sampling/filter.h"
#include "libcuda/sampling/texel_load.h"

namespace microcuda::sampling::inline MICROCUDA_SAMPLING_TARGET {

// Gives a Packed texel 16 bits for each channel, by repeating those that it has.
MICROCUDA_INLINE Words unpack(const Words &texel, TexelFormat format) {
    if (format.encoding != Encoding::Packed)
        return texel;
    const Unsigned word = asUnsigned(texel[0]);
    const auto colour = [&](int shift) { return (word >> shift & 1023) * 1025 >> 4; };
    return {{Int(colour(0) | colour(10) << 16), Int(colour(20) | (word >> 30) * 0x5555 << 16)}};
}

// A channel's stored value, extended to 32 bits.
MICROCUDA_INLINE Int channelOf(const Words &texel, TexelFormat format, unsigned channel) {
    const unsigned position = channel * format.bits, spare = 32 - format.bits;
    const Unsigned raised = asUnsigned(texel[position / 32]) << (spare - position % 32);
    return format.isSigned() ? Int(raised) >> spare : Int(raised >> spare);
}

MICROCUDA_INLINE Words decodeTexel(const Words &texel, TexelFormat format) {
    Words results;
#pragma unroll
    for (unsigned channel = 0; channel < 4; ++channel)
        if (channel < format.channels)
            results[channel] = decode(channelOf(texel, format, channel), format, channel);
    return results;
}

MICROCUDA_INLINE Int rowOf(const Level &level, Int y, Int slice) {
    return slice * static_cast<int32_t>(level.image.height) + y;
}

// `format` is the texture's. It is passed apart so that it can be a constant.
MICROCUDA_INLINE Words readTexel(const Texture &texture, TexelFormat format, const Level &level, Index x, Index y,
                                 Index slice) {
    const Int row = rowOf(level, y.value, slice.value);
    Words texel = unpack(loadTexels(level.image, level.isHuge, format.bytes(), x.value, row), format);
    const Mask isBorder = x.isBorder | y.isBorder | slice.isBorder;
#pragma unroll
    for (unsigned i = 0; i < 4; ++i)
        texel[i] = isBorder ? static_cast<int32_t>(texture.border[i]) : texel[i];
    return texel;
}

struct Quad {
    Words texels[4]; // numbered 2 * column + row

    MICROCUDA_INLINE Words channel(TexelFormat format, unsigned channel) const {
        Words values;
#pragma unroll
        for (unsigned i = 0; i < 4; ++i)
            values[i] = channelOf(texels[i], format, channel);
        return values;
    }
};

// Where the fraction is 0 the filter ignores the upper texel, even if that is a NaN. Reading the lower one twice has
// the same effect.
MICROCUDA_INLINE Int upperIndex(Span span) { return span.fraction != 0 ? span.lower + 1 : span.lower; }

// Away from the edges no address mode applies, and one load fetches both texels of a row.
MICROCUDA_INLINE Quad readInnerQuad(TexelFormat format, const Level &level, Span x, Span y, Int slice) {
    const unsigned size = format.bytes();
    const Offsets offsets(offsetsOf(level.image, size, x.lower, rowOf(level, y.lower, slice)));
    Quad quad;
#pragma unroll
    for (unsigned row = 0; row < 2; ++row) {
        const uint8_t *base = level.image.texels + row * level.image.pitch;
        const Words left = loadBytes(base, size == 16 ? 16 : 2 * size, offsets);
        Words right = {{left[0] >> (size % 4 * 8)}};
        if (size == 16)
            right = loadFourWords(base + 16, offsets);
        else if (size >= 4)
            right = size == 4 ? Words{{left[1]}} : Words{{left[2], left[3]}};
        quad.texels[row] = unpack(left, format);
        quad.texels[2 + row] = unpack(right, format);
    }
    if (format.encoding != Encoding::Float)
        return quad;
#pragma unroll
    for (unsigned word = 0; word < 4; ++word) {
        const auto repeatUnless = [&](Int fraction, unsigned upper, unsigned lower) {
            quad.texels[upper][word] = fraction != 0 ? quad.texels[upper][word] : quad.texels[lower][word];
        };
        repeatUnless(y.fraction, 1, 0);
        repeatUnless(y.fraction, 3, 2);
        repeatUnless(x.fraction, 2, 0);
        repeatUnless(x.fraction, 3, 1);
    }
    return quad;
}

// Out of line, and for any format, since few groups of lanes touch an edge.
[[gnu::noinline]] inline Quad readAnyQuad(const Texture &texture, const Level &level, Span x, Span y, Index slice) {
    const Index columns[] = {resolve(level.axes[0], x.lower), resolve(level.axes[0], upperIndex(x))};
    const Index rows[] = {resolve(level.axes[1], y.lower), resolve(level.axes[1], upperIndex(y))};
    Quad quad;
#pragma nounroll
    for (unsigned i = 0; i < 4; ++i)
        quad.texels[i] = readTexel(texture, texture.format, level, columns[i / 2], rows[i % 2], slice);
    return quad;
}

MICROCUDA_INLINE bool touchesEdge(const Level &level, Span x, Span y) {
    return any(outside(x.lower, level.image.width - 1) | outside(y.lower, level.image.height - 1));
}

} // namespace microcuda::sampling::inline MICROCUDA_SAMPLING_TARGET
