// The table of texel formats, and the conversions that happen one value at a time.
#include "libcuda/sampling/texel_format.h"

#include <cuda.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <ranges>

namespace microcuda::sampling {
namespace {

struct FormatRow {
    CUarray_format code;
    Encoding encoding;
    uint8_t bits;
};

constexpr FormatRow anyChannelCount[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, Encoding::Unsigned, 8},
    {CU_AD_FORMAT_UNSIGNED_INT16, Encoding::Unsigned, 16},
    {CU_AD_FORMAT_UNSIGNED_INT32, Encoding::Unsigned, 32},
    {CU_AD_FORMAT_SIGNED_INT8, Encoding::Signed, 8},
    {CU_AD_FORMAT_SIGNED_INT16, Encoding::Signed, 16},
    {CU_AD_FORMAT_SIGNED_INT32, Encoding::Signed, 32},
    {CU_AD_FORMAT_HALF, Encoding::Float, 16},
    {CU_AD_FORMAT_FLOAT, Encoding::Float, 32},
};

// The next two codes after each of these have two and four channels.
constexpr FormatRow oneChannel[] = {
    {CU_AD_FORMAT_UNORM_INT8X1, Encoding::Unorm, 8},
    {CU_AD_FORMAT_UNORM_INT16X1, Encoding::Unorm, 16},
    {CU_AD_FORMAT_SNORM_INT8X1, Encoding::Snorm, 8},
    {CU_AD_FORMAT_SNORM_INT16X1, Encoding::Snorm, 16},
};

// The hardware goes by way of a fixed-point number with four more bits, and so rounds twice.
int32_t toNormalized(float value, unsigned bits, bool isSigned) {
    if (std::isnan(value))
        return 0;
    if (bits == 2) // as measured
        return (value >= 3.0F / 16) + (value >= 8.0F / 16) + (value >= 13.0F / 16);
    bits -= isSigned;
    const double limited = std::clamp<double>(value, isSigned ? -1 : 0, 1);
    const auto fixed = static_cast<int64_t>(std::abs(limited) * (16 << bits));
    const auto magnitude = static_cast<int32_t>((fixed * ((1 << bits) - 1) + (8 << bits) - 1) >> (bits + 4));
    return value < 0 ? -magnitude : magnitude;
}

int32_t truncateToHalf(float value) {
    if (std::isnan(value))
        return 0x7e00;
    const int32_t sign = std::signbit(value) ? 0x8000 : 0;
    const float magnitude = std::abs(value);
    if (std::isinf(value))
        return sign | 0x7c00;
    if (magnitude < 0x1p-14F)
        return sign | static_cast<int32_t>(magnitude * 0x1p24F);
    return sign | std::min((std::bit_cast<int32_t>(magnitude) >> 13) - ((127 - 15) << 10), 0x7bff);
}

double srgbCurve(unsigned code) {
    const double stored = code / 255.0;
    return stored <= 0.04045 ? stored / 12.92 : std::pow((stored + 0.055) / 1.055, 2.4);
}

int32_t encodeReal(Encoding encoding, unsigned bits, float value) {
    if (encoding == Encoding::Float)
        return bits == 16 ? truncateToHalf(value) : std::bit_cast<int32_t>(value);
    if (encoding == Encoding::Srgb) {
        const auto distance = [&](int code) { return std::abs(srgbCurve(code) - std::clamp(value, 0.0F, 1.0F)); };
        return std::ranges::min(std::views::iota(0, 256), {}, distance);
    }
    return toNormalized(value, bits, encoding == Encoding::Snorm);
}

uint32_t saturate(TexelFormat format, uint32_t word) {
    const unsigned spare = 32 - format.bits;
    if (format.isSigned())
        return std::clamp(static_cast<int32_t>(word), INT32_MIN >> spare, INT32_MAX >> spare);
    return std::min(word, UINT32_MAX >> spare);
}

} // namespace

std::optional<TexelFormat> texelFormat(uint32_t code, uint32_t channels) {
    if (channels != 1 && channels != 2 && channels != 4)
        return std::nullopt;
    const auto count = static_cast<uint8_t>(channels);
    for (const FormatRow &row : anyChannelCount)
        if (code == row.code)
            return TexelFormat{row.encoding, row.bits, count};
    for (const FormatRow &row : oneChannel)
        if (code == row.code + channels / 2)
            return TexelFormat{row.encoding, row.bits, count};
    if (code == CU_AD_FORMAT_UNORM_INT_101010_2 && channels == 4)
        return TexelFormat{Encoding::Packed, 16, 4};
    return std::nullopt;
}

std::array<uint32_t, 4> encodeBorder(TexelFormat format, const float (&colour)[4]) {
    std::array<uint32_t, 4> words{};
    for (unsigned i = 0; i < format.channels; ++i) {
        const uint32_t value = format.isInteger() ? std::bit_cast<uint32_t>(colour[i])
                                                  : encodeReal(format.encodingOf(i), format.bits, colour[i]);
        words[i * format.bits / 32] |= (value & UINT32_MAX >> (32 - format.bits)) << i * format.bits % 32;
    }
    return words;
}

void encodeTexel(TexelFormat format, const std::array<uint32_t, 4> &channels, uint8_t *texel) {
    if (format.encoding == Encoding::Packed) {
        uint32_t word = 0;
        for (unsigned i = 0; i < 4; ++i)
            word |= static_cast<uint32_t>(toNormalized(std::bit_cast<float>(channels[i]), i < 3 ? 10 : 2, false))
                    << 10 * i;
        std::memcpy(texel, &word, sizeof word);
        return;
    }
    const size_t size = format.bits / 8;
    for (unsigned i = 0; i < format.channels; ++i) {
        const uint32_t word = format.isInteger()
                                  ? saturate(format, channels[i])
                                  : encodeReal(format.encoding, format.bits, std::bit_cast<float>(channels[i]));
        std::memcpy(texel + i * size, &word, size);
    }
}

const uint32_t *srgbTable() {
    static const auto table = [] {
        std::array<uint32_t, 256> entries{};
        for (unsigned code = 0; code < entries.size(); ++code) {
            // Each run of eight codes shares the exponent of its last.
            const int exponent = std::max(std::ilogb(srgbCurve(code | 7)), -7);
            const double value = std::ldexp(std::round(std::ldexp(srgbCurve(code), 7 - exponent)), exponent - 7);
            entries[code] = std::bit_cast<uint32_t>(static_cast<float>(value)) | (code == 0 ? 0 : exponent + 127);
        }
        return entries;
    }();
    return table.data();
}

} // namespace microcuda::sampling
