#!/usr/bin/env python3
"""A model of the hardware's texture unit, as set out in docs/sampling.md.

Run as a program, it checks the model against a directory's recordings. With --write it
also stores the model's worst error on each filtered case as that case's tolerance.
"""

import argparse
import collections
import math
import struct
import sys
from fractions import Fraction
from pathlib import Path

import compare
import inputs
import recording
import spec
from inputs import COORD, DPDX, DPDY, LAYER, LOD, OFFSET, bits_float, float_bits, signed

ONE = 256  # weights, positions and levels of detail have 8 fractional bits
STRUCT_CODES = {"u8": "B", "s8": "b", "u16": "H", "s16": "h", "u32": "I", "s32": "i", "f16": "e", "f32": "f"}
SMALLEST_NORMAL = 2.0**-126


def clamp(value, low, high):
    return min(max(value, low), high)


def to_single(value):
    return bits_float(float_bits(value))


def flush(value):
    return math.copysign(0.0, value) if abs(value) < SMALLEST_NORMAL else value


def exponent(value):
    return math.frexp(value)[1] - 1


def round_away(value, precision, lowest_exponent):
    """Rounds to `precision` significant bits, ties away from zero."""
    unit = max(exponent(value), lowest_exponent) + 1 - precision
    return math.copysign(math.ldexp(math.floor(math.ldexp(abs(value), -unit) + 0.5), unit), value)


def srgb_curve(code):
    c = code / 255
    return c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4


def srgb_texel(code):
    """Returns (value, exponent): an 8-bit mantissa, with one exponent for each run of 8 codes."""
    shared = max(exponent(srgb_curve(code | 7)), -7)
    return math.ldexp(round(math.ldexp(srgb_curve(code), 7 - shared)), shared - 7), shared


def to_norm(value, bits, is_signed):
    """Converts a float to a normalised integer, by way of a fixed point with 4 more bits."""
    bits -= is_signed
    fixed = math.floor(math.ldexp(abs(clamp(value, -is_signed, 1)), bits + 4))
    magnitude = fixed * ((1 << bits) - 1) + (1 << bits + 3) - 1 >> bits + 4
    return -magnitude if value < 0 else magnitude


def split(weight, fraction, tie_to_upper):
    """Divides an integer weight between a lower neighbour and, unless `fraction` is 0, an upper one."""
    upper = (weight * fraction + 127 + tie_to_upper) >> 8
    return (weight - upper, upper) if fraction else (weight,)


def blend_floats(quads, width, precision, lowest_exponent):
    """Each quad is a list of (weight, value, exponent); its values are aligned to `width` bits."""
    values = [value for quad in quads for _, value, _ in quad]
    if not all(map(math.isfinite, values)):
        return sum(values)
    total, scale = 0.0, -1000
    for quad in quads:
        top = max((max(e, lowest_exponent) for w, value, e in quad if w and value), default=lowest_exponent)
        unit = top + 1 - width
        partial = math.ldexp(sum(w * math.trunc(math.ldexp(value, -unit)) for w, value, _ in quad), unit)
        scale = max(scale, -(-top // 4) * 4 - precision - 6)
        total = math.ldexp(sum(math.floor(math.ldexp(term, -scale)) for term in (total, partial)), scale)
    if not total:
        return -0.0 if all(math.copysign(1, value) < 0 for value in values) else 0.0
    return round_away(total / ONE, precision, lowest_exponent)


class Channel:
    """How one channel's stored values are converted and blended."""

    def __init__(self, fmt, index, case):
        self.type = fmt.type.replace("norm", "")
        self.bits = 16 if fmt.packed else fmt.bits  # packed channels are widened when decoded
        self.ten_bits = fmt.packed and index < 3
        self.is_float, self.is_signed = fmt.is_float, fmt.is_signed
        self.integer = case.result in ("u32", "s32")
        self.srgb = case.sampler.srgb and index < (3 if fmt.channels == 4 else 1)
        self.largest = (1 << self.bits - self.is_signed) - 1

    def border(self, colour):
        """The border colour as a stored value."""
        colour = to_single(colour)
        if self.type == "f16":
            unit = max(exponent(colour), -14) - 10
            return math.ldexp(math.trunc(math.ldexp(colour, -unit)), unit)
        if self.is_float:
            return colour
        if self.integer:
            word = float_bits(colour) & (1 << self.bits) - 1
            return word - (word >> self.bits - 1 << self.bits) if self.is_signed else word
        if self.srgb:
            return min(range(256), key=lambda code: abs(srgb_curve(code) - colour))
        return to_norm(colour, self.bits, self.is_signed)

    def point(self, value):
        if self.is_float or self.integer:
            return value
        if self.ten_bits:
            return to_single((value >> 6) / 1023)
        return srgb_texel(value)[0] if self.srgb else to_single(max(value / self.largest, -1.0))

    def gather(self, value):
        return self.blend([[(ONE, value)]]) if self.type == "s8" and not self.integer else self.point(value)

    def blend(self, quads):
        """Each quad is a list of (weight, stored value)."""
        if self.type == "f32":
            quads = [[(w, flush(v), exponent(v)) for w, v in quad] for quad in quads]
            return flush(blend_floats(quads, 28, 24, -126))
        if self.type == "f16":
            return blend_floats([[(w, v, exponent(v)) for w, v in quad] for quad in quads], 15, 11, -14)
        if self.srgb:
            return blend_floats([[(w, *srgb_texel(v)) for w, v in quad] for quad in quads], 8, 11, -14)
        taps = [tap for quad in quads for tap in quad]
        if not self.is_signed:
            total = sum(w * v for w, v in taps) * (65535 // self.largest)
            return to_single((total + 128 >> 8) / 65535)
        total = sum(w * v for w, v in taps)
        total = total + 128 >> 8 if self.bits == 16 else total + ((total >> 4) + (total >> 12) + 4 >> 3)
        return to_single(max(total / 32767, -1.0))


def cube_face(x, y, z):
    """Returns (face, s, t) with s and t in [0, 1]. Ties between axes go to z, then y."""
    if abs(z) >= max(abs(x), abs(y)):
        face, major, s, t = (4, z, x, -y) if z > 0 else (5, -z, -x, -y)
    elif abs(y) >= abs(x):
        face, major, s, t = (2, y, x, z) if y > 0 else (3, -y, x, -z)
    else:
        face, major, s, t = (0, x, -z, -y) if x > 0 else (1, -x, z, -y)
    half = to_single(0.5 / major)
    return face, to_single(s * half) + 0.5, to_single(t * half) + 0.5


def across_seam(face, x, y, edge):
    """The texel of a neighbouring face that continues this face at (x, y)."""
    s, t = (2 * x + 1) / edge - 1, (2 * y + 1) / edge - 1
    face, s, t = cube_face(*((1, -t, -s), (-1, -t, s), (s, 1, t), (s, -1, -t), (s, -t, 1), (-s, -t, -1))[face])
    return face, int(s * edge), int(t * edge)


def address(index, size, mode):
    """The texel that an index refers to, or None for the border."""
    if mode == "wrap":
        return index % size
    if mode == "mirror":
        return min(index % (2 * size), (-1 - index) % (2 * size))
    if mode == "clamp":
        return clamp(index, 0, size - 1)
    return index if 0 <= index < size else None


class Texture:
    """Answers the samples of one Fetch."""

    def __init__(self, case, key):
        self.case, self.resource, self.sampler = case, case.resource, case.sampler
        fmt = spec.Format(self.resource.format)
        self.channels = [Channel(fmt, i, case) for i in range(fmt.channels)]
        self.border = [c.border(colour) for c, colour in zip(self.channels, self.sampler.border, strict=False)]
        self.levels = [
            self._decode(fmt, inputs.texels(self.resource, key, level)) for level in range(self.resource.levels)
        ]
        self.modes = [mode if self.sampler.normalized or mode == "border" else "clamp" for mode in self.sampler.modes]

    @staticmethod
    def _decode(fmt, data):
        if fmt.packed:
            return [
                [v << 6 | v >> 4 for v in (word & 1023, word >> 10 & 1023, word >> 20 & 1023)] + [(word >> 30) * 0x5555]
                for (word,) in struct.iter_unpack("<I", data)
            ]
        return list(struct.iter_unpack(f"<{fmt.channels}{STRUCT_CODES[fmt.type.replace('norm', '')]}", data))

    def _texel(self, level, layer, indices):
        width, height, slices = extent = self.resource.extent(level)
        if self.sampler.seamless:
            x, y = indices
            near_x, near_y = (clamp(i, 0, width - 1) for i in indices)
            if x != near_x and y != near_y:  # a corner: roughly the mean of the three texels there
                three = [self._texel(level, layer, at) for at in ((x, near_y), (near_x, y), (near_x, near_y))]
                return [sum(values) / 3 for values in zip(*three, strict=False)]
            face, x, y = across_seam(layer % 6, x, y, width)
            return self.levels[level][((layer // 6 * 6 + face) * height + y) * width + x]
        x, y, z = ([address(*axis) for axis in zip(indices, extent, self.modes, strict=False)] + [layer])[:3]
        return self.border if None in (x, y, z) else self.levels[level][(z * height + y) * width + x]

    def _position(self, coordinate, size, level):
        """A coordinate in texels, as an exact fraction."""
        coordinate = 0.0 if math.isnan(coordinate) else clamp(flush(coordinate), -(2.0**40), 2.0**40)
        if not self.sampler.normalized:
            return Fraction(coordinate)
        longest = max(self.resource.extent(level)[: self.resource.axes])
        scale = 1 << 21 + (longest > 8192) + (longest > 65536)
        return Fraction(math.floor(coordinate * scale) * size, scale)

    def _footprint(self, level, coords, offsets, linear):
        """Per axis, the lower texel index and the 8-bit fraction towards the next one."""
        result = []
        sizes = self.resource.extent(level)
        for coordinate, offset, size, mode in zip(coords, offsets, sizes, self.modes, strict=False):
            position = self._position(coordinate, size, level) + offset
            if not linear:
                result.append((math.floor(position), 0))
                continue
            fixed = math.floor(position * ONE - Fraction(ONE - 1, 2))
            if mode == "clamp" and not self.sampler.seamless and self.case.op.startswith("tex"):
                fixed = clamp(fixed, 0, (size - 1) * ONE)
            result.append(divmod(fixed, ONE))
        return result

    def _quads(self, level, weight, layer, coords, offsets):
        """The texels of each plane with their weights. An axis whose fraction is 0 has one texel."""
        (x, a), (y, b), *depth = self._footprint(level, coords, offsets, self.sampler.linear)
        if self.resource.geometry == "a1d":
            y = b = 0
        planes = [((), weight)]
        if depth:
            ((z, c),) = depth
            planes = zip(((z,), (z + 1,)), split(weight, c, False), strict=False)
        for z, plane in planes:
            yield [
                (w, self._texel(level, layer, (x + i, y + j, *z)))
                for i, column in enumerate(split(plane, a, True))
                for j, w in enumerate(split(column, b, i == 1))
            ]

    def _gradient_lod(self, row):
        """The textbook formula. The hardware only approximates it."""
        sizes = self.resource.extent()[: self.resource.axes]
        minor, major = sorted(
            math.hypot(*(bits_float(w) * n for w, n in zip(row[at:], sizes, strict=False))) for at in (DPDX, DPDY)
        )
        return math.log2(max(minor, major / self.sampler.anisotropy))

    def _lod(self, row):
        lod = self._gradient_lod(row) if self.case.op == "tex.grad" else bits_float(row[LOD])
        lod = 0 if math.isnan(lod) else int(clamp(lod, -1024, 1024) * ONE)
        low, high = (int(limit * ONE) for limit in self.sampler.lod_range)
        lod = clamp(lod + int(self.sampler.bias * ONE), low, high)
        return clamp(lod, 0, (self.resource.levels - 1) * ONE)

    def sample(self, row):
        """The value of each channel of the format, or of the four texels of a tld4."""
        resource, sampler = self.resource, self.sampler
        layer = min(row[LAYER], resource.layers - 1)
        # An unlayered 1D texture is a 2D texture of height 1, sampled at y = 0.
        coords = [bits_float(w) for w in row[COORD : COORD + (3 if resource.cube else max(resource.axes, 2))]]
        offsets = [signed(w) for w in row[OFFSET : OFFSET + 3]]
        if resource.cube:
            face, *coords = cube_face(*coords)
            layer = 6 * layer + face
        if self.case.op.startswith("tld4"):
            (x, _), (y, _) = self._footprint(0, coords, offsets, True)
            index = "rgba".index(self.case.op[-1])
            return [
                self.channels[index].gather(self._texel(0, layer, at)[index])
                for at in ((x, y + 1), (x + 1, y + 1), (x + 1, y), (x, y))
            ]
        lod = self._lod(row)
        level, fraction = divmod(lod, ONE) if sampler.mip_linear else (lod + 128 >> 8, 0)
        quads = [
            quad
            for i, weight in enumerate((ONE - fraction, fraction))
            if weight
            for quad in self._quads(level + i, weight, layer, coords, offsets)
        ]
        if not self.case.filtered:
            return [channel.point(value) for channel, value in zip(self.channels, quads[0][0][1], strict=False)]
        return [
            channel.blend([[(w, texel[i]) for w, texel in quad] for quad in quads])
            for i, channel in enumerate(self.channels)
        ]


def errors(case, key, output):
    """The model's error on each sample of a recording."""
    texture = Texture(case, key)
    return [
        max(map(compare.distance, texture.sample(row), compare.values(case.result, words)))
        for row, words in zip(inputs.samples(case, key), compare.quads(output), strict=False)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", default=Path(__file__).resolve().parent / "cases", metavar="DIR")
    parser.add_argument("--write", action="store_true", help="write tolerances.json")
    args = parser.parse_args()
    seed, cases = spec.load_table(args.cases)
    groups, tolerances, failed = collections.defaultdict(list), {}, False
    for name, (_, output) in recording.load(args.cases).items():
        case = cases.get(name)
        if not isinstance(case, spec.Fetch) or case.integer or case.half:
            continue
        found = errors(case, f"{seed} {name}", output)
        groups["loose" if case.loose else "filtered" if case.filtered else "unfiltered"] += found
        if case.filtered and not case.loose:
            tolerances[name] = max(found)
        if max(found):
            print(f"{name}: {sum(map(bool, found))} of {len(found)} samples differ, worst {max(found):.3g}")
        failed |= max(found) > (case.loose or tolerances.get(name, 0))
    for group, found in groups.items():
        print(f"{group}: {found.count(0)} of {len(found)} samples exact, worst error {max(found):.3g}")
    if args.write:
        recording.save_tolerances(args.cases, tolerances)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
