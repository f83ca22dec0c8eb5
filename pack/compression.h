// zstd and LZ4. Damaged input throws InvalidImage.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace microcuda {

std::string compressZstd(std::string_view bytes, int level);

// `size` is that of the result, if the frame does not say.
std::string decompressZstd(std::string_view frame, std::optional<uint64_t> size = std::nullopt);

// One raw block, with no frame.
std::string decompressLz4(std::string_view block, uint64_t size);

} // namespace microcuda
