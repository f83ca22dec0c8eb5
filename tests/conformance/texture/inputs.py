"""Seeded texels and coordinates. Only correctly rounded arithmetic is used, so the
inputs are the same on every platform."""

import hashlib
import itertools
import math
import struct

from spec import Format

# A sample is 16 words. These are the positions of its fields.
SAMPLE_WORDS = 16
COORD, LAYER, LOD, OFFSET, DPDX, DPDY, VALUE = 0, 3, 4, 5, 8, 12, 8

MASK32 = (1 << 32) - 1
MASK64 = (1 << 64) - 1
EXTREME_FLOATS = (
    math.nan,
    math.inf,
    -math.inf,
    -0.0,
    1e-40,
    -1e-40,
    1e-10,
    -1e-10,
    1e30,
    -1e30,
    3.4e38,
    -3.4e38,
    2.0**31,
    -(2.0**31),
    2.0**32,
    2.0**24,
    2.0**23 + 1,
    -(2.0**23) - 1,
    65536.25,
    -65536.25,
    32768.75,
    1000.3,
    -1000.3,
    1.0,
    -1.0,
)
EXTREME_INTS = (2**31 - 1, -(2**31), 2**30, 2**27, 2**24 + 1, 65536, 65537, -65536, -65535, 32768, -1)


class Random:
    """SplitMix64, seeded from a text key."""

    def __init__(self, key):
        self.state = int.from_bytes(hashlib.sha256(key.encode()).digest()[:8], "little")

    def bits(self, count):
        self.state = z = (self.state + 0x9E3779B97F4A7C15) & MASK64
        z = ((z ^ z >> 30) * 0xBF58476D1CE4E5B9) & MASK64
        z = ((z ^ z >> 27) * 0x94D049BB133111EB) & MASK64
        return (z ^ z >> 31) >> (64 - count)

    def integer(self, low, high):
        """Both ends are included."""
        return low + self.bits(64) % (high - low + 1)

    def uniform(self, low, high):
        return low + (high - low) * (self.bits(53) / 2**53)

    def choice(self, items):
        return items[self.integer(0, len(items) - 1)]


def noise(key, length):
    return hashlib.shake_128(key.encode()).digest(length)


def float_bits(value):
    return struct.unpack("<I", struct.pack("<f", value))[0]


def bits_float(word):
    return struct.unpack("<f", struct.pack("<I", word))[0]


def signed(word):
    return word - (word >> 31 << 32)


def texels(resource, key, level=0):
    """One level's texels, tightly packed, in the resource's `data` pattern.

    bits    random bytes, so float formats include NaNs and subnormals
    unit    floats in [-1, 1]; integer formats get random bytes
    wide    floats of either sign over 20 binades
    limits  half of the channels hold the type's special or extreme values
    count   channel values count upwards, so that every 8-bit code occurs
    smooth  floats in [0, 1]: 1/8 per mipmap level plus a gentle slope
    """
    fmt = Format(resource.format)
    width, height, slices = resource.extent(level)
    count = width * height * slices * fmt.channels
    key = f"{key} texels {level}"
    rng = Random(key)
    if resource.data == "bits" or (resource.data == "unit" and not fmt.is_float):
        return noise(key, count * fmt.bits // 8)
    if resource.data in ("limits", "count"):
        sign = 1 << fmt.bits - 1
        limits = [0, 1, sign - 1]
        if fmt.is_float:
            normal = 1 << (10 if fmt.bits == 16 else 23)
            limits += [normal - 1, normal, sign - normal - 1, sign - normal, sign - normal + 1]
        if resource.data == "count":
            values = [(i // fmt.channels + i % fmt.channels * 67) % (2 * sign) for i in range(count)]
        else:
            values = [
                rng.choice(limits) | sign * rng.bits(1) if rng.bits(1) else rng.bits(fmt.bits) for _ in range(count)
            ]
        return b"".join(v.to_bytes(fmt.bits // 8, "little") for v in values)
    if resource.data == "unit":
        values = [rng.uniform(-1, 1) for _ in range(count)]
    elif resource.data == "wide":
        values = [math.ldexp(rng.uniform(-1, 1), rng.integer(-10, 10)) for _ in range(count)]
    elif resource.data == "smooth":
        values = [
            level / 8 + ((x + 0.5) / width * (c + 1) + (y + 0.5) / height * (4 - c)) / 20
            for _ in range(slices)
            for y in range(height)
            for x in range(width)
            for c in range(fmt.channels)
        ]
    else:
        raise ValueError(f"unknown texel pattern {resource.data}")
    return struct.pack(f"<{count}{'e' if fmt.bits == 16 else 'f'}", *values)


def _float_coordinate(rng, pattern, size, normalized):
    if pattern == "extreme" and rng.bits(1):
        return float_bits(rng.choice(EXTREME_FLOATS))
    kind = rng.integer(0, 9) if pattern == "mixed" else 0
    if pattern == "centre":
        position = rng.uniform(0.3, 0.7) * size
    elif kind < 4:
        position = rng.uniform(0, size)
    elif kind < 6:
        position = rng.uniform(-2.5, 3.5) * size
    elif kind < 8:  # a texel edge
        position = rng.choice((0, size, rng.integer(0, size), rng.integer(-2 * size, 3 * size)))
    elif kind < 9:  # a texel centre
        position = rng.integer(-1, size) + 0.5
    else:  # halfway between two filter weights
        position = rng.integer(-1, size) + (rng.bits(8) + 0.5) / 256
    word = float_bits(position / size if normalized else position)
    return word + rng.integer(-1, 1) if kind >= 6 and position else word


def _integer_coordinate(rng, pattern, size):
    if pattern == "extreme" and rng.bits(1):
        return rng.choice(EXTREME_INTS)
    if pattern == "mixed" and not rng.bits(2):
        return rng.choice((-2, -1, 0, size - 1, size, size + 1, rng.integer(-size, 2 * size)))
    return rng.integer(0, size - 1)


def _direction(rng, pattern, edge):
    """A cube direction. `inside` stays clear of the seams, `seams` straddles exactly one."""
    reach = 1 - 1.25 / edge if pattern in ("inside", "seams") else 1
    minor = [rng.uniform(-reach, reach), rng.uniform(-reach, reach)]
    if pattern == "seams":
        minor[rng.bits(1)] = rng.choice((-1, 1)) * rng.uniform(1 - 1 / edge, 1)
    elif pattern == "mixed" and not rng.bits(2):
        minor = [rng.choice((-1, 1, m)) for m in minor]  # ties between faces
    minor.insert(rng.integer(0, 2), rng.choice((-1, 1)))
    length = math.ldexp(rng.uniform(1, 2), rng.integer(-4, 4))
    return [float_bits(v * length) for v in minor]


def _lod(rng, pattern, levels):
    if pattern == "extreme" and rng.bits(1):
        return float_bits(rng.choice(EXTREME_FLOATS))
    if rng.bits(2):
        return float_bits(rng.uniform(-0.5, levels - 0.5))
    return float_bits(rng.integer(-2, 2 * levels + 1) / 2)


def _gradients(rng, case):
    """Two perpendicular derivatives whose footprint spans the mipmap chain."""
    resource = case.resource
    sizes = resource.extent()[: resource.axes]
    major = math.ldexp(rng.uniform(1, 2), rng.integer(-1, resource.levels - 2))
    minor = major / rng.uniform(1, 2 * case.sampler.anisotropy)
    t = rng.uniform(-1, 1) if resource.axes > 1 else 0
    cos, sin = (1 - t * t) / (1 + t * t), 2 * t / (1 + t * t)
    vectors = [(major * cos, major * sin, 0), (-minor * sin, minor * cos, 0)]
    if rng.bits(1):
        vectors.reverse()
    return [[float_bits(v / n) for v, n in zip(vector, sizes, strict=False)] for vector in vectors]


def samples(case, key):
    """The samples of a Fetch, in its `coords` pattern.

    inside   uniform over the texture        centre   uniform over its middle
    seams    cubes: within a texel of one seam
    mixed    also outside, and on or one ulp from texel edges, centres and weight ties
    extreme  half are NaN, infinite, huge or tiny
    """
    resource, rng = case.resource, Random(f"{key} samples")
    result = []
    for _ in range(case.count):
        words = [0] * SAMPLE_WORDS
        level = 0
        if case.op == "tex.level" and case.integer:
            words[LOD] = level = rng.integer(0, resource.levels - 1)
        elif case.op == "tex.level":
            words[LOD] = _lod(rng, case.coords, resource.levels)
        elif case.op == "tex.grad":
            for at, vector in zip((DPDX, DPDY), _gradients(rng, case), strict=False):
                words[at : at + len(vector)] = vector
        sizes = resource.extent(level)[: resource.axes]
        if resource.cube:
            coords = _direction(rng, case.coords, sizes[0])
        elif case.integer:
            coords = [_integer_coordinate(rng, case.coords, n) for n in sizes]
        else:
            coords = [_float_coordinate(rng, case.coords, n, case.sampler.normalized) for n in sizes]
        words[COORD : COORD + len(coords)] = coords
        if resource.layered:
            beyond = 2 if case.coords in ("mixed", "extreme") and not rng.bits(2) else 0
            words[LAYER] = rng.integer(0, resource.layers - 1 + beyond)
        if case.offset:
            offset = [rng.integer(-8, 7) for _ in sizes] if case.offset == "register" else case.offset
            words[OFFSET : OFFSET + len(offset)] = offset
        result.append([w & MASK32 for w in words])
    return result


def _stored_value(rng, case):
    fmt = Format(case.resource.format)
    if case.op != "sust.p":
        return [rng.bits(32) for _ in range(4)]
    if fmt.is_float or fmt.is_norm:
        return [float_bits(rng.uniform(-1.2, 1.2) if rng.bits(3) else rng.choice(EXTREME_FLOATS)) for _ in range(4)]
    return [rng.bits(rng.choice((7, 7, 9, 15, 17, 32))) * rng.choice((1, 1, -1)) for _ in range(4)]


def accesses(case, key):
    """The samples of a Surface. No two stores reach the same bytes, even after clamping."""
    resource, rng = case.resource, Random(f"{key} accesses")
    width, height, slices = resource.extent(case.level)
    step = 1 if case.formatted else case.lanes * case.lane_bits // 8
    columns = width if case.formatted else width * Format(resource.format).bytes // step
    limits = (columns, height, slices)
    slots = (
        COORD,
        COORD + 1 if resource.axes > 1 else None,
        COORD + 2 if resource.axes > 2 else LAYER if slices > 1 else None,
    )
    cells = list(itertools.product(*map(range, limits)))
    if case.op.startswith("sust"):
        ends = [sum(i in (0, n - 1) for i, n in zip(cell, limits, strict=False) if n > 1) for cell in cells]
        order = sorted((rng.bits(32) >> end, cell) for end, cell in zip(ends, cells, strict=False))
        cells = [cell for _, cell in order[: min(case.count, max(1, len(cells) * 3 // 4))]]
    else:
        cells = [
            [rng.integer(0, n - 1) if rng.bits(2) else rng.choice((0, n - 1)) for n in limits]
            for _ in range(case.count)
        ]
    result = []
    for cell in cells:
        words = [0] * SAMPLE_WORDS
        for index, limit, slot in zip(cell, limits, slots, strict=False):
            if slot is None:
                continue
            if case.bounds != "trap" and rng.bits(1):
                distance = rng.choice((1, 2) if slot == LAYER else (1, 1, 2, 7, 1000, 1 << 20))
                if index == limit - 1:
                    index += distance
                elif index == 0 and slot != LAYER:
                    index -= distance
            words[slot] = index * step if slot == COORD else index
        words[VALUE : VALUE + 4] = _stored_value(rng, case)
        result.append([w & MASK32 for w in words])
    return result


def pack(rows):
    return b"".join(struct.pack(f"<{SAMPLE_WORDS}I", *row) for row in rows)
