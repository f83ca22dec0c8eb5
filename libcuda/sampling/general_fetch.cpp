// Every form of `tex` and `tld4`, on every format. The branches here depend on the instruction and the texture, and
// so are taken once for a group of lanes. Lanes that need different mipmap levels take turns.
#include "libcuda/sampling/footprint.h"
#include "libcuda/sampling/routines.h"

namespace microcuda::sampling {
namespace {

// Where a group samples, in the terms of any one level.
struct Place {
    Float coordinates[3] = {};
    Int offsets[3] = {};
    Int slice{}; // the layer, or the first face of the cube
    Int face{};
};

// What a filter reads from one slice.
struct Footprint {
    Quad quad;
    Words isCorner; // of a seamless cube, where only three faces meet
};

// The hardware makes up the missing texel at a cube's corner from the other three, a third from each.
void shareCorner(Words &weights, const Words &isCorner) {
    for (unsigned i = 0; i < 4; ++i) {
        const Int weight = weights[i] & isCorner[i], third = (weight * 85 + one / 2) >> fractionBits;
        weights[i] -= weight;
        weights[i ^ 1] += third;
        weights[i ^ 2] += third;
        weights[i ^ 3] += weight - 2 * third;
    }
}

// Within 1/500, which is finer than the fraction of a level.
Float log2(Float value) {
    const Float m = asFloat((asInt(value) & 0x7fffff) | 127 << 23) - 1;
    return convert<Float>((asInt(value) >> 23) - 127) + m * (1.4208645F + m * (-0.5772507F + m * 0.1563862F));
}

class Fetch {
public:
    Fetch(const Texture &texture, McImageOperation operation, Group &group)
        : texture(texture), format(texture.format), operation(operation), axes(operation.geometry & McImageAxes),
          group(group) {}

    Words run() {
        const Int layer = operation.geometry & McImageLayered ? group.next() : Int{};
        for (unsigned axis = 0; axis < axes; ++axis)
            place.coordinates[axis] = asFloat(group.next());
        const Int level = operation.action == McImageSampleLevel ? group.next() : Int{};
        Float gradients[2][3] = {};
        if (operation.action == McImageSampleGradient)
            for (auto &gradient : gradients)
                for (unsigned axis = 0; axis < axes; ++axis)
                    gradient[axis] = asFloat(group.next());
        if (operation.flags & McImageOffsets)
            readOffsets();
        if (operation.flags & McImageIntegerCoordinates)
            return loadAtIntegers(layer, level);

        place.slice = Int(min(asUnsigned(layer), texture.layers - 1));
        if (texture.shape == Shape::Cube)
            projectOnCube(gradients);
        switch (operation.action) {
        case McImageGather:
            return gatherQuad();
        case McImageSampleGradient:
            return sampleWithGradients(gradients);
        case McImageSampleLevel:
            return sampleAtLevel(place, detailOf(asFloat(level)));
        default:
            return sampleAtLevel(place, splat(texture.minLevel));
        }
    }

private:
    void readOffsets() {
        const int spare = operation.action == McImageGather ? 32 - 6 : 32 - 4;
        const auto field = [&](Int word) { return Int(asUnsigned(word) << spare) >> spare; };
        for (unsigned axis = 0; axis < axes; ++axis) {
            const Int word = group.next();
            place.offsets[axis] = field(word);
            // A lone offset reaches the hardware unmasked, and its next four bits move y.
            if (operation.geometry == McImage1D && !(operation.flags & McImageIntegerCoordinates))
                place.offsets[1] = field(word >> 4);
        }
    }

    void projectOnCube(Float (&gradients)[2][3]) {
        const Direction direction = {place.coordinates[0], place.coordinates[1], place.coordinates[2]};
        place.slice *= 6;
        place.face = faceOf(direction);
        const Direction seen = intoFace(place.face, direction);
        place.coordinates[0] = projectOnFace(seen.x, seen.z);
        place.coordinates[1] = projectOnFace(seen.y, seen.z);
        axes = 2;
        if (operation.action != McImageSampleGradient)
            return;
        for (auto &gradient : gradients) {
            const Direction change = intoFace(place.face, {gradient[0], gradient[1], gradient[2]});
            gradient[0] = (change.x - seen.x / seen.z * change.z) * 0.5F / seen.z;
            gradient[1] = (change.y - seen.y / seen.z * change.z) * 0.5F / seen.z;
        }
    }

    // Calls `read(level)` once for each value in `levels`, and gives each lane the result for its own.
    template <class Read>
    static Words byLevel(Int levels, Read read) {
        Words results;
        for (Mask waiting = splat(-1); any(waiting);) {
            const int32_t level = __builtin_reduce_max(levels & waiting);
            const Words found = read(level);
            for (unsigned i = 0; i < 4; ++i)
                results[i] = levels == level ? found[i] : results[i];
            waiting &= levels != level;
        }
        return results;
    }

    // The steps that several paths share stay out of line, since each holds the code of every format.
    [[gnu::noinline]] Words texelAt(const Level &level, Index x, Index y, Index slice) const {
        return readTexel(texture, format, level, x, y, slice);
    }

    [[gnu::noinline]] Words decoded(const Words &texel) const { return decodeTexel(texel, format); }

    [[gnu::noinline]] void accumulate(ChannelSum &sum, unsigned channel, const Quad &quad, const Words &weights,
                                      Mask lanes, bool isFirst) const {
        sum.add(format, channel, quad.channel(format, channel), weights, lanes, isFirst);
    }

    [[gnu::noinline]] Int finish(const ChannelSum &sum, unsigned channel) const { return sum.finish(format, channel); }

    // Integer coordinates ignore the sampler, and read zeros when anything is out of range.
    Words loadAtIntegers(Int layer, Int levels) const {
        Int at[3] = {{}, {}, layer};
        for (unsigned axis = 0; axis < axes; ++axis)
            at[axis] = Int(asUnsigned(asInt(place.coordinates[axis])) + asUnsigned(place.offsets[axis]));
        return byLevel(Int(min(asUnsigned(levels), texture.levelCount)), [&](uint32_t number) {
            if (number == texture.levelCount)
                return Words{};
            const Level &level = texture.levels[number];
            const Mask missing = outside(at[0], level.image.width) | outside(at[1], level.image.height) |
                                 outside(at[2], level.image.slices);
            Words results = decoded(texelAt(level, {at[0] & ~missing}, {at[1] & ~missing}, {at[2] & ~missing}));
            for (Int &result : results.word)
                result &= ~missing;
            return results;
        });
    }

    Int detailOf(Float level) const {
        const Float known = abs(level) >= 0 ? clamp(level, -1024.0F, 1024.0F) : 0;
        return clamp(convert<Int>(known * float{one}) + texture.bias, texture.minLevel, texture.maxLevel);
    }

    static Int positionAlong(const Level &level, const Place &at, unsigned axis) {
        return positionOf(level.axes[axis], at.coordinates[axis]) + at.offsets[axis] * (1 << positionBits);
    }

    Span spanAlong(const Level &level, const Place &at, unsigned axis) const {
        if (axis == 1 && texture.shape == Shape::Line && texture.layered)
            return {};
        const Int position = positionAlong(level, at, axis);
        if (!texture.linear)
            return {position >> positionBits, {}};
        return texture.seamless ? spanAround(position) : clampedSpanAround(level.axes[axis], position);
    }

    Index sliceAt(const Level &level, const Place &at, Int z) const {
        return texture.shape == Shape::Volume ? resolve(level.axes[2], z) : Index{at.slice + at.face};
    }

    [[gnu::noinline]] Footprint footprintAt(const Level &level, const Place &at, Span x, Span y, Int z) const {
        const Index slice = sliceAt(level, at, z);
        if (!level.isHuge && !touchesEdge(level, x, y) && !any(slice.isBorder))
            return {readInnerQuad(format, level, x, y, slice.value)};
        if (!texture.seamless || !(texture.linear || operation.action == McImageGather))
            return {readAnyQuad(texture, level, x, y, slice)};
        const Int columns[] = {x.lower, upperIndex(x)}, rows[] = {y.lower, upperIndex(y)};
        const int32_t edge = level.axes[0].size;
        Footprint footprint;
        for (unsigned i = 0; i < 4; ++i) {
            // Only a direction that is not finite could lie more than a texel beyond the face.
            const Int column = clamp(columns[i / 2], -1, edge), row = clamp(rows[i % 2], -1, edge);
            footprint.isCorner[i] = outside(column, edge) & outside(row, edge);
            const CubeTexel texel =
                acrossSeam({at.face, column, footprint.isCorner[i] ? clamp(row, 0, edge - 1) : row}, edge);
            footprint.quad.texels[i] = texelAt(level, {texel.x}, {texel.y}, {at.slice + texel.face});
        }
        return footprint;
    }

    Words nearest(const Place &at, const Level &level) const {
        const auto along = [&](unsigned axis) { return resolve(level.axes[axis], spanAlong(level, at, axis).lower); };
        return decoded(
            texelAt(level, along(0), along(1), texture.shape == Shape::Volume ? along(2) : sliceAt(level, at, {})));
    }

    // Blends up to two planes of each of up to two levels, the finer level and the lower plane first.
    Words filter(const Place &at, unsigned finerLevel, Int coarserShare) const {
        ChannelSum sums[4];
        const unsigned levelCount = finerLevel + 1 < texture.levelCount && any(coarserShare) ? 2 : 1;
        for (unsigned coarser = 0; coarser < levelCount; ++coarser) {
            const Level &level = texture.levels[finerLevel + coarser];
            const Int weight = coarser ? coarserShare : one - coarserShare;
            const Span x = spanAlong(level, at, 0), y = spanAlong(level, at, 1);
            const Span z = texture.shape == Shape::Volume ? spanAlong(level, at, 2) : Span{};
            const Int upperWeight = upperShare(weight, z.fraction, false);
            for (unsigned upper = 0; upper < (any(z.fraction) ? 2U : 1U); ++upper) {
                const Footprint footprint = footprintAt(level, at, x, y, upper ? upperIndex(z) : z.lower);
                Words weights = quadWeights(upper ? upperWeight : weight - upperWeight, x.fraction, y.fraction);
                if (texture.seamless)
                    shareCorner(weights, footprint.isCorner);
                for (unsigned channel = 0; channel < format.channels; ++channel)
                    accumulate(sums[channel], channel, footprint.quad, weights, weight != 0, !coarser && !upper);
            }
        }
        Words results;
        for (unsigned channel = 0; channel < format.channels; ++channel)
            results[channel] = finish(sums[channel], channel);
        return results;
    }

    [[gnu::noinline]] Words sampleAtLevel(const Place &at, Int detail) const {
        const Int levels = (texture.mipLinear ? detail : detail + one / 2) >> fractionBits;
        const Int coarserShare = texture.mipLinear ? detail & (one - 1) : Int{};
        return byLevel(levels, [&](unsigned level) {
            return texture.linear || texture.mipLinear ? filter(at, level, coarserShare)
                                                       : nearest(at, texture.levels[level]);
        });
    }

    // The hardware only approximates the textbook's level of detail, in a way that is not known, so this is the
    // textbook's. An anisotropic sample is the mean of several, spread along the longer gradient.
    Words sampleWithGradients(const Float (&gradients)[2][3]) const {
        Float lengths[2] = {};
        for (unsigned i = 0; i < 2; ++i) {
            for (unsigned axis = 0; axis < axes; ++axis) {
                const Axis &side = texture.levels[0].axes[axis];
                const Float texels = gradients[i][axis] * static_cast<float>(side.normalizedBits ? side.size : 1);
                lengths[i] += texels * texels;
            }
            lengths[i] = __builtin_elementwise_sqrt(max(lengths[i], 0.0F));
        }
        const Float major = max(lengths[0], lengths[1]);
        const Float reach = max(min(lengths[0], lengths[1]), major / texture.anisotropy);
        const Int detail = detailOf(log2(reach));
        if (texture.anisotropy == 1 || !texture.linear || format.isInteger())
            return sampleAtLevel(place, detail);

        const Float count = __builtin_elementwise_ceil(clamp(major / max(reach, 1.0F), 1.0F, texture.anisotropy));
        Words sums;
        for (int i = 0; any(count > static_cast<float>(i)); ++i) {
            const Float along = (static_cast<float>(i) + 0.5F) / count - 0.5F;
            Place at = place;
            for (unsigned axis = 0; axis < axes; ++axis)
                at.coordinates[axis] +=
                    count > 1 ? along * (lengths[0] >= lengths[1] ? gradients[0][axis] : gradients[1][axis]) : 0;
            const Words sample = sampleAtLevel(at, detail);
            for (unsigned channel = 0; channel < format.channels; ++channel)
                sums[channel] = count > static_cast<float>(i)
                                    ? asInt(asFloat(sums[channel]) + asFloat(sample[channel]) / count)
                                    : sums[channel];
        }
        return sums;
    }

    // Each of the four texels passes through the filter alone.
    Words gatherQuad() const {
        const unsigned channel = operation.detail;
        if (channel >= format.channels)
            return {};
        const Level &level = texture.levels[0];
        const auto span = [&](unsigned axis) {
            return Span{spanAround(positionAlong(level, place, axis)).lower, splat(1)};
        };
        const Footprint footprint = footprintAt(level, place, span(0), span(1), {});
        const auto &texels = footprint.quad.texels;

        constexpr unsigned counterClockwise[] = {1, 3, 2, 0};
        Words results;
        for (unsigned i = 0; i < 4; ++i) {
            const unsigned tap = counterClockwise[i];
            const unsigned word = channel * format.bits / 32;
            Quad alone;
            for (unsigned other = 0; other < 4; ++other)
                alone.texels[other][word] = footprint.isCorner[tap] ? texels[other][word] : texels[tap][word];
            Words weights;
            weights[tap] = splat(one);
            if (texture.seamless)
                shareCorner(weights, footprint.isCorner);
            ChannelSum sum;
            accumulate(sum, channel, alone, weights, splat(-1), true);
            results[i] = finish(sum, channel);
        }
        return results;
    }

    const Texture &texture;
    const TexelFormat format;
    const McImageOperation operation;
    unsigned axes;
    Group &group;
    Place place;
};

} // namespace

template <>
void Routines<thisTarget>::sample(const Texture &texture, const Request &request) {
#pragma nounroll
    for (unsigned first = 0; first < McWarpSize; first += groupSize) {
        Group group(first, request.lanes, request.operands);
        if (group.lanes == 0)
            continue;
        Words results = Fetch(texture, request.operation, group).run();
        if (request.operation.flags & McImageHalfResults)
            for (Int &result : results.word)
                result = narrowToHalf(result);
        group.give(results, request.results);
    }
}

} // namespace microcuda::sampling
