#include "libcuda/core/texture.h"

#include "libcuda/core/device.h"
#include "support/error.h"

#include <algorithm>

namespace microcuda {
namespace {

using sampling::Shape;

static_assert(CU_RES_VIEW_FORMAT_UINT_1X8 == 1 && CU_RES_VIEW_FORMAT_FLOAT_4X32 == 24);

// The view formats are these, each with one, two and four channels.
constexpr CUarray_format viewFormats[] = {
    CU_AD_FORMAT_UNSIGNED_INT8,  CU_AD_FORMAT_SIGNED_INT8,  CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16,
    CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_HALF,           CU_AD_FORMAT_FLOAT};

size_t limit(CUdevice_attribute which) { return device::attribute(which); }

} // namespace

// NVIDIA's driver does not compare linear or pitched extents with the allocation, and neither do we.
TextureStorage::TextureStorage(const CUDA_RESOURCE_DESC &resource) {
    require(resource.flags == 0);
    switch (resource.resType) {
    case CU_RESOURCE_TYPE_ARRAY: {
        const std::shared_ptr<Array> whole = Array::get(resource.res.array.hArray, CUDA_ERROR_INVALID_VALUE);
        useArrays(whole, {&whole, 1});
        break;
    }
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY: {
        const auto mipmap = MipmappedArray::get(resource.res.mipmap.hMipmappedArray, CUDA_ERROR_INVALID_VALUE);
        useArrays(mipmap, mipmap->levels);
        source.mipmapped = true;
        break;
    }
    case CU_RESOURCE_TYPE_LINEAR: {
        const auto &linear = resource.res.linear;
        useMemory(linear.devPtr, linear.format, linear.numChannels);
        source.shape = Shape::Buffer;
        levels[0].width =
            std::min(linear.sizeInBytes / texelBytes, limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH));
        break;
    }
    case CU_RESOURCE_TYPE_PITCH2D: {
        const auto &pitched = resource.res.pitch2D;
        useMemory(pitched.devPtr, pitched.format, pitched.numChannels);
        require(pitched.width <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH) &&
                pitched.height <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) &&
                pitched.pitchInBytes <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH) &&
                pitched.pitchInBytes % limit(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT) == 0);
        levels[0].pitch = pitched.pitchInBytes;
        levels[0].width = pitched.width;
        levels[0].height = pitched.height;
        break;
    }
    default:
        reject();
    }
    if (levels[0].width == 0 || levels[0].height == 0)
        levels.clear();
}

void TextureStorage::useArrays(std::shared_ptr<const Object> owner, std::span<const std::shared_ptr<Array>> arrays) {
    this->owner = std::move(owner);
    firstLevel = arrays[0].get();
    texelBytes = firstLevel->texelBytes;
    source = {.shape = firstLevel->shape(),
              .layered = firstLevel->isLayered(),
              .format = firstLevel->descriptor.Format,
              .channels = firstLevel->descriptor.NumChannels};
    for (const std::shared_ptr<Array> &array : arrays)
        levels.push_back(array->image);
}

void TextureStorage::useMemory(CUdeviceptr start, CUarray_format format, unsigned channels) {
    const auto texel = sampling::texelFormat(format, channels);
    require(texel && texel->encoding != sampling::Encoding::Unorm && texel->encoding != sampling::Encoding::Snorm);
    require(start != 0 && start % limit(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT) == 0);
    texelBytes = texel->bytes();
    source = {.format = format, .channels = channels};
    levels = {{.texels = reinterpret_cast<uint8_t *>(pointerTo(start))}};
}

bool TextureStorage::reinterpret(CUarray_format format, unsigned channels) {
    const auto texel = sampling::texelFormat(format, channels);
    if (!texel || texel->bytes() != texelBytes)
        return false;
    source.format = format;
    source.channels = channels;
    return true;
}

void TextureStorage::narrowTo(const CUDA_RESOURCE_VIEW_DESC &view) {
    if (view.format >= CU_RES_VIEW_FORMAT_UNSIGNED_BC1 && view.format <= CU_RES_VIEW_FORMAT_UNSIGNED_BC7)
        fail(ErrorCode::NotSupported, "block-compressed views are not supported; decompress the image first");
    const unsigned code = view.format - 1;
    require(code / 3 < std::size(viewFormats) && reinterpret(viewFormats[code / 3], 1U << code % 3));

    const CUDA_ARRAY3D_DESCRIPTOR &whole = firstLevel->descriptor;
    require(view.width == whole.Width && view.height == whole.Height && view.depth == whole.Depth);
    require(view.firstMipmapLevel <= view.lastMipmapLevel && (source.mipmapped || view.lastMipmapLevel == 0));
    require(view.firstLayer <= view.lastLayer && (source.layered || view.lastLayer == 0));

    // The ranges may run past what exists.
    const size_t faces = source.shape == Shape::Cube ? 6 : 1, firstSlice = view.firstLayer * faces;
    levels.resize(std::min(levels.size(), size_t{view.lastMipmapLevel} + 1));
    levels.erase(levels.begin(), levels.begin() + std::min<size_t>(levels.size(), view.firstMipmapLevel));
    if (!source.layered)
        return;
    if (firstSlice >= whole.Depth)
        levels.clear();
    for (sampling::Image &level : levels) {
        level.texels += firstSlice * level.height * level.pitch;
        level.slices = std::min(whole.Depth, (size_t{view.lastLayer} + 1) * faces) - firstSlice;
    }
}

unsigned TextureStorage::axisCount() const {
    if (source.shape == Shape::Buffer || source.shape == Shape::Line)
        return 1;
    return source.shape == Shape::Volume ? 3 : 2;
}

std::shared_ptr<const sampling::Texture> TextureStorage::sampledAs(const CUDA_TEXTURE_DESC &sampling) const {
    struct Holder {
        sampling::Texture texture;
        std::shared_ptr<const Object> owner;
    };
    sampling::TextureSource complete = source;
    complete.levels = levels;
    const auto holder = std::make_shared<Holder>(sampling::Texture(complete, sampling, hostTargets().front()), owner);
    return {holder, &holder->texture};
}

std::shared_ptr<const McSurface> describeSurface(std::shared_ptr<Array> array) {
    const auto memory = std::make_shared<DeviceMemory>(sizeof(McSurface));
    const CUDA_ARRAY3D_DESCRIPTOR &sides = array->descriptor;
    const auto *surface = new (memory->data()) McSurface{.tag = McSurfaceTag,
                                                         .texel_bytes = array->texelBytes,
                                                         .texels = array->image.texels,
                                                         .pitch = array->image.pitch,
                                                         .width = static_cast<uint32_t>(sides.Width),
                                                         .height = static_cast<uint32_t>(sides.Height),
                                                         .depth = static_cast<uint32_t>(sides.Depth),
                                                         .flags = sides.Flags,
                                                         .format = sides.Format,
                                                         .channels = sides.NumChannels};
    const AllocationPtr allocation =
        describeAllocation(Allocation::Origin::Variable, Allocation::Residence::Device, array->context, memory);
    addAllocation(allocation);
    return {surface, [allocation, array = std::move(array)](const McSurface *) { removeAllocation(*allocation); }};
}

} // namespace microcuda
