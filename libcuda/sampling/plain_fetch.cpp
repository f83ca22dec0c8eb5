// `tex.2d`, and `tex.1d` from linear memory, on the formats that most kernels use. These routines are built from the
// same steps as the general one, but with the format and the filter known to the compiler, so that all of a sample
// stays in registers.
#include "libcuda/sampling/footprint.h"
#include "libcuda/sampling/routines.h"

namespace microcuda::sampling {
namespace {

template <TexelFormat format>
MICROCUDA_INLINE Words indexed(const Texture &texture, Group &group) {
    const Image &image = texture.levels[0].image;
    const Int index = group.next();
    const Mask present = ~outside(index, image.width);
    Words texel = loadTexels(image, false, format.bytes(), index & present, Int{});
#pragma unroll
    for (Int &word : texel.word)
        word &= present;
    return decodeTexel(texel, format);
}

template <TexelFormat format>
MICROCUDA_INLINE Words nearest(const Texture &texture, Group &group) {
    const Level &level = texture.levels[0];
    const Axis &across = level.axes[0], &down = level.axes[1];
    const Float x = asFloat(group.next()), y = asFloat(group.next());
    if (!any(~(isInner(across, x) & isInner(down, y)))) [[likely]] {
        const Int column = innerPositionOf(across, x) >> positionBits, row = innerPositionOf(down, y) >> positionBits;
        return decodeTexel(loadTexels(level.image, false, format.bytes(), column, row), format);
    }
    const Index column = resolve(across, positionOf(across, x) >> positionBits);
    const Index row = resolve(down, positionOf(down, y) >> positionBits);
    return decodeTexel(readTexel(texture, format, level, column, row, {}), format);
}

[[gnu::noinline]] bool findSpans(const Level &level, Float x, Float y, Span (&spans)[2]) {
    spans[0] = clampedSpanAround(level.axes[0], positionOf(level.axes[0], x));
    spans[1] = clampedSpanAround(level.axes[1], positionOf(level.axes[1], y));
    return touchesEdge(level, spans[0], spans[1]);
}

template <TexelFormat format>
MICROCUDA_INLINE Words bilinear(const Texture &texture, Group &group) {
    const Level &level = texture.levels[0];
    const Float x = asFloat(group.next()), y = asFloat(group.next());
    Span across, down;
    bool atEdge = false;
    if (!any(~(isInner(level.axes[0], x) & isInner(level.axes[1], y)))) [[likely]] {
        across = spanAround(innerPositionOf(level.axes[0], x));
        down = spanAround(innerPositionOf(level.axes[1], y));
    } else {
        Span spans[2];
        atEdge = findSpans(level, x, y, spans);
        across = spans[0];
        down = spans[1];
    }
    Quad quad;
    if (atEdge) [[unlikely]] {
        // A copy, so that `quad` can stay in registers.
        const Quad found = readAnyQuad(texture, level, across, down, {});
#pragma unroll
        for (unsigned i = 0; i < 16; ++i)
            quad.texels[i / 4][i % 4] = found.texels[i / 4][i % 4];
    } else {
        quad = readInnerQuad(format, level, across, down, Int{});
    }

    const Words weights = quadWeights(splat(one), across.fraction, down.fraction);
    Words results;
    if constexpr (format.bits == 8 && format.channels == 4 && !format.isSigned() && format.encoding != Encoding::Srgb) {
        // The sum of a channel fits in 16 bits, so one multiplication serves two.
#pragma unroll
        for (unsigned channel = 0; channel < 2; ++channel) {
            Unsigned sums{};
#pragma unroll
            for (unsigned i = 0; i < 4; ++i)
                sums += asUnsigned(quad.texels[i][0] >> (8 * channel) & 0x00ff00ff) * asUnsigned(weights[i]);
            results[channel] = finishSum(Int(sums & 0xffff), format);
            results[channel + 2] = finishSum(Int(sums >> 16), format);
        }
        return results;
    }
#pragma unroll
    for (unsigned channel = 0; channel < format.channels; ++channel) {
        ChannelSum sum;
        sum.add(format, channel, quad.channel(format, channel), weights);
        results[channel] = sum.finish(format, channel);
    }
    return results;
}

template <Words (*filter)(const Texture &, Group &)>
void fetch(const Texture &texture, uint32_t lanes, const Row *operands, Row *results) {
#pragma nounroll
    for (unsigned first = 0; first < McWarpSize; first += groupSize) {
        Group group(first, lanes, operands);
        if (group.lanes != 0)
            group.give(filter(texture, group), results);
    }
}

struct Specialization {
    TexelFormat format;
    Texture::Routine indexed, nearest, bilinear;
};

template <Encoding encoding, uint8_t bits, uint8_t channels, TexelFormat format = TexelFormat{encoding, bits, channels}>
constexpr Specialization specialized = {format, fetch<indexed<format>>, fetch<nearest<format>>,
                                        fetch<bilinear<format>>};

constexpr Specialization specializations[] = {
    specialized<Encoding::Unsigned, 8, 1>,  specialized<Encoding::Unsigned, 8, 2>,
    specialized<Encoding::Unsigned, 8, 4>,  specialized<Encoding::Unsigned, 16, 1>,
    specialized<Encoding::Unsigned, 16, 2>, specialized<Encoding::Unorm, 8, 1>,
    specialized<Encoding::Unorm, 8, 2>,     specialized<Encoding::Unorm, 8, 4>,
    specialized<Encoding::Unorm, 16, 1>,    specialized<Encoding::Unorm, 16, 2>,
    specialized<Encoding::Float, 32, 1>,    specialized<Encoding::Float, 32, 2>,
    specialized<Encoding::Float, 32, 4>,
};

} // namespace

template <>
Texture::Routine Routines<thisTarget>::findPlain(const Texture &texture) {
    const bool isBuffer = texture.shape == Shape::Buffer, isFiltered = texture.linear && !isBuffer;
    TexelFormat format = texture.format;
    if (format.bits == 32 && !isFiltered)
        format.encoding = Encoding::Float; // words pass through as they are
    for (const Specialization &candidate : specializations)
        if (candidate.format == format)
            return isBuffer ? candidate.indexed : (isFiltered ? candidate.bilinear : candidate.nearest);
    return nullptr;
}

} // namespace microcuda::sampling
