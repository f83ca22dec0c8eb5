// The texture unit: what the driver gives it to sample, and the call that runs one instruction for one warp.
// docs/sampling.md states the hardware's rules, which it follows bit for bit.
#pragma once

#include "libcuda/sampling/texel_format.h"
#include "pack/target.h"

#include <microcuda/image.h>
#include <microcuda/kernel.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

struct CUDA_TEXTURE_DESC_st;

namespace microcuda::sampling {

// Texels in memory. Slices are depth planes, layers or faces, and each follows the last row of the one before.
struct Image {
    uint8_t *texels = nullptr;
    size_t pitch = 0;
    uint32_t width = 0, height = 1, slices = 1;

    constexpr bool isHuge(unsigned texelBytes) const {
        return (size_t{height} * slices - 1) * pitch + size_t{width} * texelBytes > UINT32_MAX - 64;
    }
};

enum class Shape : uint8_t { Buffer, Line, Plane, Volume, Cube };

struct TextureSource {
    Shape shape = Shape::Plane;
    bool layered = false;
    bool mipmapped = false;
    uint32_t format = 0; // a CUarray_format and a count that texelFormat() accepts
    uint32_t channels = 1;
    std::span<const Image> levels; // a texture with none reads as zeros
};

enum class AddressMode : uint8_t { Wrap, Clamp, Mirror, Border }; // as CUaddress_mode

// Weights and levels of detail have this many fractional bits.
constexpr int fractionBits = 8;
constexpr int one = 1 << fractionBits;
constexpr int positionBits = fractionBits + 1; // before the filter rounds them

// What turns a coordinate into a position along one side of one level.
struct Axis {
    int32_t size;
    AddressMode mode;
    uint8_t normalizedBits;            // the fractional bits that a normalised coordinate keeps; 0 if it counts texels
    float scale;                       // of the coordinate in fixed point
    float limit;                       // beyond this magnitude, all coordinates give the same result
    float innerLow = 0, innerHigh = 0; // between these, no filter reaches an edge
};

struct Level {
    Image image;
    bool isHuge; // offsets into it need more than 32 bits
    std::array<Axis, 3> axes;
};

using Row = uint32_t[McWarpSize];

// The rows of one instruction. Those of idle lanes hold garbage, and may be given garbage.
struct Request {
    McImageOperation operation;
    uint32_t lanes;
    const Row *operands;
    Row *results;
};

// What a texture object points to.
struct Texture {
    static constexpr size_t maxLevels = 16;
    using Routine = void (*)(const Texture &texture, uint32_t lanes, const Row *operands, Row *results);

    // `target` chooses the routines. Modes and filters in `sampling` must be valid.
    Texture(const TextureSource &source, const CUDA_TEXTURE_DESC_st &sampling, CpuTarget target);

    uint32_t tag = McTextureTag;
    TexelFormat format;
    Shape shape;
    McImageOperation plainOperation = {}; // the usual way to sample this shape
    Routine plain = nullptr;              // does that faster than the general routine, if not null
    bool layered, mipmapped;
    bool linear, mipLinear, seamless;
    uint32_t formatCode;
    uint32_t layers; // a layer of a cube has six slices
    uint32_t levelCount;
    int32_t bias, minLevel, maxLevel;
    float anisotropy;
    std::array<uint32_t, 4> border;
    std::array<Level, maxLevels> levels;
};

enum class Fault : uint8_t { None, BadHandle, OutOfRange, Misaligned };

Fault runGeneralOperation(CpuTarget target, uint64_t handle, const Request &request);

// Does what McServices::image promises, with the instructions of `target`.
inline Fault runImageOperation(CpuTarget target, uint64_t handle, const Request &request) {
    const auto *texture = reinterpret_cast<const Texture *>(handle);
    if (!texture || texture->tag != McTextureTag || !texture->plain ||
        std::bit_cast<uint32_t>(texture->plainOperation) != std::bit_cast<uint32_t>(request.operation))
        return runGeneralOperation(target, handle, Request(request)); // a copy, made on this path alone
    texture->plain(*texture, request.lanes, request.operands, request.results);
    return Fault::None;
}

} // namespace microcuda::sampling
