// Decides everything about a texture that can be decided when it is made, answers queries, and sends every other
// instruction to the vector routines.
#include "libcuda/sampling/sampler.h"

#include "libcuda/sampling/routines.h"

#include <cuda.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace microcuda::sampling {
namespace {

static_assert(sizeof(McSurface) == 96 && offsetof(McSurface, format) == 80 && offsetof(Texture, tag) == 0);

template <class Call>
auto withRoutines([[maybe_unused]] CpuTarget target, Call call) {
#ifdef __x86_64__
    if (target == CpuTarget::X86V4)
        return call(Routines<CpuTarget::X86V4>());
    return target == CpuTarget::X86V3 ? call(Routines<CpuTarget::X86V3>()) : call(Routines<CpuTarget::X86V2>());
#else
    return call(Routines<CpuTarget::AArch64>());
#endif
}

TexelFormat formatAsRead(const TextureSource &source, unsigned flags) {
    TexelFormat format = *texelFormat(source.format, source.channels);
    if (format.isInteger() && format.bits < 32 && !(flags & CU_TRSF_READ_AS_INTEGER))
        format.encoding = format.isSigned() ? Encoding::Snorm : Encoding::Unorm;
    if (flags & CU_TRSF_SRGB && format.encoding == Encoding::Unorm && format.bits == 8)
        format.encoding = Encoding::Srgb;
    return format;
}

int32_t fixedLevel(float level) {
    return std::isnan(level) ? 0 : static_cast<int32_t>(std::clamp(level, -1024.0F, 1024.0F) * one);
}

Axis makeAxis(uint32_t size, AddressMode mode, bool normalized, uint32_t longestSide) {
    constexpr float reach = 40; // texels: more than any offset and the filter's own width
    const auto texels = static_cast<float>(size);
    if (!normalized)
        return {static_cast<int32_t>(size), mode, 0, 1 << positionBits, texels + reach};
    const bool repeats = mode == AddressMode::Wrap || mode == AddressMode::Mirror;
    const auto bits = static_cast<uint8_t>(21 + (longestSide > 8192) + (longestSide > 65536));
    return {static_cast<int32_t>(size), mode, bits, static_cast<float>(1 << bits),
            repeats ? 0x1p40F : 1 + reach / texels};
}

Level makeLevel(const Texture &texture, const Image &image, const CUDA_TEXTURE_DESC &sampling) {
    const bool mayRepeat = sampling.flags & CU_TRSF_NORMALIZED_COORDINATES || texture.shape == Shape::Cube;
    const auto axis = [&](unsigned index, uint32_t size, uint32_t longestSide) {
        auto mode = static_cast<AddressMode>(sampling.addressMode[index]);
        if (texture.seamless || (!mayRepeat && mode != AddressMode::Border))
            mode = AddressMode::Clamp;
        Axis made = makeAxis(size, mode, mayRepeat || texture.mipmapped, longestSide);
        // The margin covers the rounding of positions, even on the longest side.
        const float margin = texture.linear ? 0.5625F : 0, unit = made.normalizedBits ? static_cast<float>(size) : 1;
        made.innerLow = margin / unit;
        made.innerHigh = (static_cast<float>(size) - margin) / unit;
        return made;
    };
    const uint32_t side = std::max(image.width, image.height);
    return {image,
            image.isHuge(texture.format.bytes()),
            {axis(0, image.width, side), axis(1, image.height, side), axis(2, image.slices, image.slices)}};
}

// The hardware reads zeros from a texture whose layout is not the one that the instruction expects. It keeps an
// unlayered 1D array as a plane, which only float coordinates know.
bool fits(const Texture &texture, McImageOperation operation) {
    const bool isRow = texture.shape == Shape::Buffer || (texture.shape == Shape::Line && texture.layered);
    const bool isPlane = !isRow && (texture.shape == Shape::Line || texture.shape == Shape::Plane);
    if (operation.geometry == McImage1D)
        return operation.flags & McImageIntegerCoordinates ? isRow : isPlane;
    switch (operation.geometry & ~McImageLayered) {
    case McImage1D:
        return isRow && texture.layered;
    case McImage2D:
        return isPlane;
    default:
        return texture.shape == (operation.geometry == McImage3D ? Shape::Volume : Shape::Cube);
    }
}

// Where a texture has layers, their number stands in for its next side.
std::array<uint32_t, 3> sides(const Texture &texture, uint32_t level) {
    if (level >= texture.levelCount)
        return {};
    const Image &image = texture.levels[level].image;
    const uint32_t layers = texture.layered ? texture.layers : 0;
    if (texture.shape == Shape::Buffer)
        return {image.width};
    if (texture.shape == Shape::Line)
        return {image.width, texture.layers};
    return {image.width, image.height, texture.shape == Shape::Volume ? image.slices : layers};
}

uint32_t query(const Texture &texture, unsigned what, uint32_t level) {
    constexpr uint32_t ptxAddressModes[] = {0, 3, 1, 4}; // wrap, clamp_to_edge, mirror, clamp_to_border
    const auto &axes = texture.levels[0].axes;
    if (what <= McImageDepth)
        return sides(texture, level)[what];
    if (what >= McImageAddressMode0 && what <= McImageAddressMode2)
        return ptxAddressModes[static_cast<unsigned>(axes[what - McImageAddressMode0].mode)];
    switch (what) {
    case McImageExists:
        return 1;
    case McImageDataType:
    case McImageChannelOrder:
        return texture.formatCode;
    case McImageArraySize:
        return texture.layered ? texture.layers : 0;
    case McImageNormalizedCoordinates:
        return axes[0].normalizedBits != 0;
    case McImageLevelCount:
        return texture.mipmapped ? texture.levelCount : 0;
    case McImageFilterMode:
        return texture.linear;
    default:
        return 0;
    }
}

uint32_t query(const McSurface &surface, unsigned what) {
    switch (what) {
    case McImageWidth:
        return surface.width;
    case McImageHeight:
        return surface.height ? surface.height : surface.depth;
    case McImageDepth:
        return surface.height ? surface.depth : 0;
    case McImageExists:
        return 1;
    case McImageDataType:
    case McImageChannelOrder:
        return surface.format;
    case McImageArraySize:
        return surface.flags & CUDA_ARRAY3D_LAYERED ? surface.depth : 0;
    default:
        return 0;
    }
}

Fault readZeros(const Request &request) {
    std::memset(request.results, 0, 4 * sizeof(Row));
    return Fault::None;
}

Fault runOnTexture(CpuTarget target, const Texture &texture, const Request &request) {
    if (request.operation.action == McImageQueryTexture) {
        for (unsigned lane = 0; lane < McWarpSize; ++lane)
            request.results[0][lane] = query(texture, request.operation.detail, request.operands[0][lane]);
    } else if (texture.levelCount != 0 && fits(texture, request.operation)) {
        withRoutines(target, [&](auto routines) { routines.sample(texture, request); });
    } else {
        readZeros(request);
    }
    return Fault::None;
}

Fault runOnSurface(CpuTarget target, const McSurface &surface, const Request &request) {
    if (request.operation.action != McImageQuerySurface)
        return withRoutines(target, [&](auto routines) { return routines.access(surface, request); });
    std::ranges::fill(request.results[0], query(surface, request.operation.detail));
    return Fault::None;
}

} // namespace

Texture::Texture(const TextureSource &source, const CUDA_TEXTURE_DESC &sampling, CpuTarget target)
    : format(formatAsRead(source, sampling.flags)), shape(source.shape), layered(source.layered),
      mipmapped(source.mipmapped), linear(sampling.filterMode == CU_TR_FILTER_MODE_LINEAR),
      mipLinear(mipmapped && sampling.mipmapFilterMode == CU_TR_FILTER_MODE_LINEAR),
      seamless(shape == Shape::Cube && sampling.flags & CU_TRSF_SEAMLESS_CUBEMAP), formatCode(source.format),
      layers(layered && !source.levels.empty() ? source.levels[0].slices / (shape == Shape::Cube ? 6 : 1) : 1),
      levelCount(source.levels.size()), bias(fixedLevel(sampling.mipmapLevelBias)),
      minLevel(fixedLevel(sampling.minMipmapLevelClamp)), maxLevel(fixedLevel(sampling.maxMipmapLevelClamp)),
      anisotropy(static_cast<float>(std::clamp(sampling.maxAnisotropy, 1U, 16U))),
      border(encodeBorder(format, sampling.borderColor)), levels() {
    for (unsigned level = 0; level < levelCount; ++level)
        levels[level] = makeLevel(*this, source.levels[level], sampling);
    if (levelCount == 0)
        return;

    // Where the clamps contradict each other, the lower one wins.
    const auto last = static_cast<int32_t>(levelCount - 1) * one;
    minLevel = std::clamp(minLevel, 0, last);
    maxLevel = std::clamp(maxLevel, minLevel, last);
    if (shape == Shape::Buffer)
        plainOperation = {McImageSample, McImage1D, 0, McImageIntegerCoordinates};
    else if (shape == Shape::Plane && minLevel == 0 && !mipLinear && !levels[0].isHuge)
        plainOperation = {McImageSample, McImage2D, 0, 0};
    else
        return;
    plain = withRoutines(target, [&](auto routines) { return routines.findPlain(*this); });
}

Fault runGeneralOperation(CpuTarget target, uint64_t handle, const Request &request) {
    if (handle == 0)
        return readZeros(request);
    const McImageOperation operation = request.operation;
    const bool wantsTexture = operation.action <= McImageQueryTexture;
    const uint32_t tag = *reinterpret_cast<const uint32_t *>(handle);
    if (wantsTexture && tag == McTextureTag)
        return runOnTexture(target, *reinterpret_cast<const Texture *>(handle), request);
    if (!wantsTexture && tag == McSurfaceTag)
        return runOnSurface(target, *reinterpret_cast<const McSurface *>(handle), request);
    const bool isQuery = operation.action == McImageQueryTexture || operation.action == McImageQuerySurface;
    return isQuery && operation.detail == McImageExists ? readZeros(request) : Fault::BadHandle;
}

} // namespace microcuda::sampling
