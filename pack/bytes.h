// Bounds-checked reads from an image. All formats here are little-endian, as are all hosts that we run on.
#pragma once

#include "support/error.h"

#include <bit>
#include <cstring>
#include <string>
#include <string_view>

namespace microcuda {

static_assert(std::endian::native == std::endian::little);

// The limit on an image, and on anything decompressed.
constexpr uint64_t maxImageBytes = uint64_t{2} << 30;

inline std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size) {
    if (offset > bytes.size() || size > bytes.size() - offset)
        fail(ErrorCode::InvalidImage, "the image is truncated or damaged: it has {} bytes and refers to {} at {}",
             bytes.size(), size, offset);
    return bytes.substr(offset, size);
}

template <class T>
T readAt(std::string_view bytes, uint64_t offset = 0) {
    T value;
    slice(bytes, offset, sizeof value).copy(reinterpret_cast<char *>(&value), sizeof value);
    return value;
}

template <class T>
std::string_view bytesOf(const T &value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

inline std::string_view beforeNul(std::string_view text) { return text.substr(0, text.find('\0')); }

} // namespace microcuda
