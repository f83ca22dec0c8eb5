#include "pack/compression.h"

#include "pack/bytes.h"

#include <lz4.h>
#include <zstd.h>

namespace microcuda {
namespace {

// `decode` fills a buffer and says whether it wrote exactly `size` bytes. The buffer starts untouched, so a false
// claim of a huge size costs no memory.
template <class Decode>
std::string decodeExactly(std::string_view codec, uint64_t size, Decode decode) {
    if (size >= maxImageBytes)
        fail(ErrorCode::InvalidImage, "the image's {} data is damaged, or expands past the limit of {} bytes", codec,
             maxImageBytes);
    std::string result;
    result.resize_and_overwrite(size, [&](char *buffer, size_t) { return decode(buffer) ? size : 0; });
    if (result.size() != size)
        fail(ErrorCode::InvalidImage, "the image's {} data is damaged", codec);
    return result;
}

} // namespace

std::string compressZstd(std::string_view bytes, int level) {
    std::string frame(ZSTD_compressBound(bytes.size()), '\0');
    const size_t size = ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), level);
    if (ZSTD_isError(size))
        fail(ErrorCode::OutOfMemory, "cannot compress {} bytes: {}", bytes.size(), ZSTD_getErrorName(size));
    frame.resize(size);
    return frame;
}

std::string decompressZstd(std::string_view frame, std::optional<uint64_t> size) {
    // Both of zstd's "unknown" and "error" answers are past the limit.
    const uint64_t expected = size ? *size : ZSTD_getFrameContentSize(frame.data(), frame.size());
    return decodeExactly("zstd", expected, [&](char *buffer) {
        return ZSTD_decompress(buffer, expected, frame.data(), frame.size()) == expected;
    });
}

std::string decompressLz4(std::string_view block, uint64_t size) {
    return decodeExactly("LZ4", size, [&](char *buffer) {
        return std::cmp_equal(
            LZ4_decompress_safe(block.data(), buffer, static_cast<int>(block.size()), static_cast<int>(size)), size);
    });
}

} // namespace microcuda
