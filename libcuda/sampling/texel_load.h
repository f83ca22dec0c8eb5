// Reads a few bytes of an image for each lane. Plain loads do that faster than gather instructions, which most CPUs
// run as microcode, and they touch no byte but those asked for.
#pragma once

#include "libcuda/sampling/lanes.h"

#include <utility>

namespace microcuda::sampling::inline MICROCUDA_SAMPLING_TARGET {

// The lanes' offsets from the start of an image. They pass through memory, since the compiler would otherwise
// extract each from the vector with slower shuffles.
struct Offsets {
    MICROCUDA_INLINE explicit Offsets(Unsigned offsets) {
        std::memcpy(lane, &offsets, sizeof lane);
        asm("" : "+m"(lane));
    }

    uint32_t lane[groupSize];
};

template <class T>
MICROCUDA_INLINE T read(const uint8_t *address) {
    T value;
    std::memcpy(&value, address, sizeof value);
    return value;
}

// Within each four lanes, the even (or odd) elements of `a` and then those of `b`.
template <unsigned odd, size_t... lane>
MICROCUDA_INLINE Int alternate(Int a, Int b, std::index_sequence<lane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (lane / 4 * 4 + lane % 2 * 2 + odd + lane % 4 / 2 * groupSize)...);
}

template <unsigned odd>
MICROCUDA_INLINE Int alternate(Int a, Int b) {
    return alternate<odd>(a, b, std::make_index_sequence<groupSize>());
}

template <class Element>
MICROCUDA_INLINE Words loadOneWord(const uint8_t *base, const Offsets &offsets) {
    Int words{};
#pragma unroll
    for (unsigned lane = 0; lane < groupSize; ++lane)
        words[lane] = static_cast<int32_t>(read<Element>(base + offsets.lane[lane]));
    return {{words}};
}

MICROCUDA_INLINE Words loadTwoWords(const uint8_t *base, const Offsets &offsets) {
    using Pairs [[gnu::vector_size(sizeof(Int))]] = int64_t;
    Pairs halves[2] = {};
#pragma unroll
    for (unsigned lane = 0; lane < groupSize; ++lane)
        halves[lane % 4 / 2][lane / 4 * 2 + lane % 2] = read<int64_t>(base + offsets.lane[lane]);
    return {{alternate<0>(Int(halves[0]), Int(halves[1])), alternate<1>(Int(halves[0]), Int(halves[1]))}};
}

MICROCUDA_INLINE Words loadFourWords(const uint8_t *base, const Offsets &offsets) {
    using Texel [[gnu::vector_size(16)]] = int32_t;
    Words rows;
#pragma unroll
    for (unsigned lane = 0; lane < groupSize; ++lane) {
        const auto texel = read<Texel>(base + offsets.lane[lane]);
#pragma unroll
        for (unsigned i = 0; i < 4; ++i)
            rows[lane % 4][lane / 4 * 4 + i] = texel[i];
    }
    const Int evens[] = {alternate<0>(rows[0], rows[1]), alternate<0>(rows[2], rows[3])};
    const Int odds[] = {alternate<1>(rows[0], rows[1]), alternate<1>(rows[2], rows[3])};
    return {{alternate<0>(evens[0], evens[1]), alternate<0>(odds[0], odds[1]), alternate<1>(evens[0], evens[1]),
             alternate<1>(odds[0], odds[1])}};
}

// `size` is a power of two up to 16. Fewer than four bytes are extended with zeros.
MICROCUDA_INLINE Words loadBytes(const uint8_t *base, unsigned size, const Offsets &offsets) {
    switch (size) {
    case 1:
        return loadOneWord<uint8_t>(base, offsets);
    case 2:
        return loadOneWord<uint16_t>(base, offsets);
    case 4:
        return loadOneWord<uint32_t>(base, offsets);
    case 8:
        return loadTwoWords(base, offsets);
    default:
        return loadFourWords(base, offsets);
    }
}

// `row` counts through all slices.
MICROCUDA_INLINE Unsigned offsetsOf(const Image &image, unsigned size, Int x, Int row) {
    return asUnsigned(row) * static_cast<uint32_t>(image.pitch) + (asUnsigned(x) << __builtin_ctz(size));
}

template <class Element>
MICROCUDA_INLINE Words loadConsecutive(const uint8_t *first) {
    return {{convert<Int>(read<Vector<Element>>(first))}};
}

// The texels of `size` bytes at column `x` of `row`, both of which are in range.
MICROCUDA_INLINE Words loadTexels(const Image &image, bool isHuge, unsigned size, Int x, Int row) {
    const uint8_t *base = image.texels;
    Unsigned offsets = offsetsOf(image, size, x, row);
    uint8_t copies[groupSize][16];
    if (isHuge) [[unlikely]] {
#pragma nounroll
        for (unsigned lane = 0; lane < groupSize; ++lane)
            std::memcpy(copies[lane], base + row[lane] * image.pitch + static_cast<size_t>(x[lane]) * size, size);
        base = copies[0];
        offsets = asUnsigned(laneNumbers() * 16);
    } else if (size <= 4 && !any(offsets != offsets[0] + (asUnsigned(laneNumbers()) << __builtin_ctz(size)))) {
        base += offsets[0];
        return size == 1 ? loadConsecutive<uint8_t>(base)
                         : (size == 2 ? loadConsecutive<uint16_t>(base) : loadConsecutive<uint32_t>(base));
    }
    return loadBytes(base, size, Offsets(offsets));
}

} // namespace microcuda::sampling::inline MICROCUDA_SAMPLING_TARGET
