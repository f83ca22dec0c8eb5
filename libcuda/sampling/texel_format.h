// How a texel is stored, and the hardware's conversions to and from that.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace microcuda::sampling {

enum class Encoding : uint8_t {
    Unsigned,
    Signed,
    Float,
    Unorm,
    Snorm,
    Srgb,   // 8-bit Unorm whose colour channels follow the sRGB curve
    Packed, // 10:10:10:2 Unorm, which the sampler widens to four channels of 16 bits
};

struct TexelFormat {
    Encoding encoding = Encoding::Unsigned;
    uint8_t bits = 8; // of a channel
    uint8_t channels = 1;

    bool operator==(const TexelFormat &) const = default;

    constexpr unsigned bytes() const { return encoding == Encoding::Packed ? 4 : bits / 8U * channels; }
    constexpr bool isInteger() const { return encoding == Encoding::Unsigned || encoding == Encoding::Signed; }
    constexpr bool isSigned() const { return encoding == Encoding::Signed || encoding == Encoding::Snorm; }

    // The sRGB curve applies to the first three of four channels, and otherwise to the first alone.
    constexpr Encoding encodingOf(unsigned channel) const {
        return encoding == Encoding::Srgb && channel >= (channels == 4 ? 3U : 1U) ? Encoding::Unorm : encoding;
    }
};

// Nothing if `code` is no CUarray_format that we sample, or if it does not go with that many channels.
std::optional<TexelFormat> texelFormat(uint32_t code, uint32_t channels);

// The texel that stands for a border colour, widened if the format is Packed. Integers keep the floats' low bits.
std::array<uint32_t, 4> encodeBorder(TexelFormat format, const float (&colour)[4]);

// Writes the texel that `sust.p` makes of four registers.
void encodeTexel(TexelFormat format, const std::array<uint32_t, 4> &channels, uint8_t *texel);

// The float that each sRGB code decodes to. Those have 8 significant bits, which leaves the low byte free for the
// biased exponent that the filter aligns them by, or 0 for a zero.
const uint32_t *srgbTable();

} // namespace microcuda::sampling
