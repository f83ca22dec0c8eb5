// From coordinates to texels: positions in fixed point, address modes, and the faces of a cube.
#pragma once

#include "libcuda/sampling/lanes.h"

namespace microcuda::sampling::inline MICROCUDA_SAMPLING_TARGET {

MICROCUDA_INLINE bool repeats(const Axis &axis) {
    return axis.mode == AddressMode::Wrap || axis.mode == AddressMode::Mirror;
}

// From a coordinate in fixed point to the distance from the start of the axis in texels, rounded down.
MICROCUDA_INLINE Int scaleToTexels(const Axis &axis, Int fixed) {
    if (axis.normalizedBits == 0)
        return fixed;
    // The product with the size is exact, and would overflow if it were not taken in two parts.
    const int extraBits = axis.normalizedBits - positionBits;
    return (fixed >> extraBits) * axis.size + ((fixed & ((1 << extraBits) - 1)) * axis.size >> extraBits);
}

MICROCUDA_INLINE Int positionOf(const Axis &axis, Float coordinate) {
    // NaN and subnormal coordinates count as 0.
    coordinate = abs(coordinate) >= 0x1p-126F ? clamp(coordinate, -axis.limit, axis.limit) : 0;
    Float fixed = floor(coordinate * axis.scale);
    if (repeats(axis)) {
        // A mirror repeats after twice the size. The difference is exact, since it has 24 bits.
        const Float turns = floor(axis.mode == AddressMode::Mirror ? coordinate * 0.5F : coordinate);
        fixed -= (axis.mode == AddressMode::Mirror ? turns + turns : turns) * axis.scale;
    }
    return scaleToTexels(axis, convert<Int>(fixed));
}

MICROCUDA_INLINE Mask isInner(const Axis &axis, Float coordinate) {
    return (coordinate >= axis.innerLow) & (coordinate < axis.innerHigh);
}

MICROCUDA_INLINE Int innerPositionOf(const Axis &axis, Float coordinate) {
    return scaleToTexels(axis, convert<Int>(coordinate * axis.scale));
}

// The two texels that a linear filter blends, before the address mode applies.
struct Span {
    Int lower;
    Int fraction; // the upper one's share
};

MICROCUDA_INLINE Span spanAround(Int position) {
    const Int centred = (position - (one - 1)) >> 1;
    return {centred >> fractionBits, centred & (one - 1)};
}

// In clamp mode the filter's position is clamped too, which changes how its weights round.
MICROCUDA_INLINE Span clampedSpanAround(const Axis &axis, Int position) {
    return spanAround(axis.mode == AddressMode::Clamp ? clamp(position, one, (2 * axis.size - 1) * one) : position);
}

struct Index {
    Int value;     // always in range
    Mask isBorder; // where the border colour replaces the texel
};

MICROCUDA_INLINE Index resolve(const Axis &axis, Int index) {
    if (!repeats(axis))
        return {clamp(index, 0, axis.size - 1), axis.mode == AddressMode::Border ? outside(index, axis.size) : Mask{}};
    // The index is within a few periods of 0, so the half keeps the quotient clear of rounding errors.
    const int32_t period = axis.mode == AddressMode::Wrap ? axis.size : 2 * axis.size;
    index -= convert<Int>(floor((convert<Float>(index) + 0.5F) * (1 / static_cast<float>(period)))) * period;
    return {min(index, 2 * axis.size - 1 - index), Mask{}};
}

struct Direction {
    Float x, y, z;
};

// The face that a direction points at. Ties go to z, then y.
MICROCUDA_INLINE Int faceOf(const Direction &to) {
    const Int alongXOrY = abs(to.y) >= abs(to.x) ? 3 + (to.y > 0) : 1 + (to.x > 0);
    return abs(to.z) >= max(abs(to.x), abs(to.y)) ? 5 + (to.z > 0) : alongXOrY;
}

// A direction as a face sees it: x and y run along its rows and columns, and z out through it.
MICROCUDA_INLINE Direction intoFace(Int face, const Direction &to) {
    const Float sign = (face & 1) != 0 ? splat(-1.0F) : 1;
    const Mask isX = face < 2, isY = face >> 1 == 1;
    return {isX ? -sign * to.z : (isY ? to.x : sign * to.x), isY ? sign * to.z : -to.y,
            sign * (isX ? to.x : (isY ? to.y : to.z))};
}

MICROCUDA_INLINE Direction outOfFace(Int face, const Direction &seen) {
    const Float sign = (face & 1) != 0 ? splat(-1.0F) : 1;
    const Mask isX = face < 2, isY = face >> 1 == 1;
    return {isX ? sign * seen.z : (isY ? seen.x : sign * seen.x), isY ? sign * seen.z : -seen.y,
            isX ? -sign * seen.x : sign * (isY ? seen.y : seen.z)};
}

// From [-major, major] to [0, 1]. The floor, which positionOf would apply anyway, keeps the sum exact.
MICROCUDA_INLINE Float projectOnFace(Float minor, Float major) {
    return floor(minor * (0.5F / major) * 0x1p23F) * 0x1p-23F + 0.5F;
}

struct CubeTexel {
    Int face, x, y;
};

// The texel that continues a face just beyond one of its edges. A texel inside the face gives itself.
MICROCUDA_INLINE CubeTexel acrossSeam(const CubeTexel &texel, int32_t edge) {
    const auto centre = [&](Int index) { return convert<Float>(2 * index + 1 - edge); };
    const auto index = [&](Float from) { return min((convert<Int>(from) + edge) >> 1, edge - 1); };
    const Direction to = outOfFace(texel.face, {centre(texel.x), centre(texel.y), convert<Float>(splat(edge))});
    const Int face = faceOf(to);
    const Direction seen = intoFace(face, to);
    return {face, index(seen.x), index(seen.y)};
}

} // namespace microcuda::sampling::inline MICROCUDA_SAMPLING_TARGET
