// `tex.2d` on the formats that image and video kernels use. These routines are built from the same steps as the
// general one, but with the format and the filter known to the compiler, so all of a sample stays in registers.
#include "libcuda/sampling/footprint.h"
#include "libcuda/sampling/routines.h"

namespace microcuda::sampling {
namespace {

template <TexelFormat format>
MICROCUDA_INLINE Words nearest(const Texture &texture, Int x, Int y) {
    const Level &level = texture.levels[0];
    const Index column = resolve(level.axes[0], x >> positionBits), row = resolve(level.axes[1], y >> positionBits);
    return decodeTexel(readTexel(texture, format, level, column, row, {}), format);
}

template <TexelFormat format>
MICROCUDA_INLINE Words bilinear(const Texture &texture, Int x, Int y) {
    const Level &level = texture.levels[0];
    const Span across = clampedSpanAround(level.axes[0], x), down = clampedSpanAround(level.axes[1], y);
    const Quad quad = readQuad(texture, format, level, across, down, {});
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

template <Words (*filter)(const Texture &, Int, Int)>
void fetch(const Texture &texture, uint32_t lanes, const Row *operands, Row *results) {
#pragma nounroll
    for (unsigned first = 0; first < McWarpSize; first += groupSize) {
        Group group(first, lanes, operands);
        if (group.lanes == 0)
            continue;
        const Int x = positionOf(texture.levels[0].axes[0], asFloat(group.next()));
        const Int y = positionOf(texture.levels[0].axes[1], asFloat(group.next()));
        group.give(filter(texture, x, y), results);
    }
}

struct Specialization {
    TexelFormat format;
    Texture::Routine nearest, bilinear;
};

template <Encoding encoding, uint8_t bits, uint8_t channels, TexelFormat format = TexelFormat{encoding, bits, channels}>
constexpr Specialization specialized = {format, fetch<nearest<format>>, fetch<bilinear<format>>};

constexpr Specialization specializations[] = {
    specialized<Encoding::Unsigned, 8, 1>,  specialized<Encoding::Unsigned, 8, 2>,
    specialized<Encoding::Unsigned, 8, 4>,  specialized<Encoding::Unsigned, 16, 1>,
    specialized<Encoding::Unsigned, 16, 2>, specialized<Encoding::Unorm, 8, 1>,
    specialized<Encoding::Unorm, 8, 2>,     specialized<Encoding::Unorm, 8, 4>,
    specialized<Encoding::Unorm, 16, 1>,    specialized<Encoding::Unorm, 16, 2>,
    specialized<Encoding::Float, 32, 1>,    specialized<Encoding::Float, 32, 4>,
};

} // namespace

template <>
Texture::Routine Routines<thisTarget>::findPlain(TexelFormat format, bool linear) {
    for (const Specialization &candidate : specializations)
        if (candidate.format == format)
            return linear ? candidate.bilinear : candidate.nearest;
    return nullptr;
}

} // namespace microcuda::sampling
