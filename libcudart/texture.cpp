// Texture and surface objects: their descriptions, converted to the driver's and back.
#include "libcudart/channel_format.h"
#include "libcudart/entry_points.h"
#include "libcudart/forward.h"

#include <algorithm>
#include <utility>

namespace microcuda::runtime {
namespace {

CUDA_RESOURCE_DESC toDriverResource(const cudaResourceDesc &from) {
    CUDA_RESOURCE_DESC to{.resType = static_cast<CUresourcetype>(from.resType), .res = {.reserved = {}}};
    switch (from.resType) {
    case cudaResourceTypeArray:
        to.res.array = {toDriver(from.res.array.array)};
        return to;
    case cudaResourceTypeMipmappedArray:
        to.res.mipmap = {toDriver(from.res.mipmap.mipmap)};
        return to;
    case cudaResourceTypeLinear: {
        const auto &[pointer, description, size] = from.res.linear;
        const auto [format, channels] = toDriver(description);
        to.res.linear = {toAddress(pointer), format, channels, size};
        return to;
    }
    case cudaResourceTypePitch2D: {
        const auto &[pointer, description, width, height, pitch] = from.res.pitch2D;
        const auto [format, channels] = toDriver(description);
        to.res.pitch2D = {toAddress(pointer), format, channels, width, height, pitch};
        return to;
    }
    }
    throw Failure(cudaErrorInvalidValue);
}

cudaResourceDesc toRuntimeResource(const CUDA_RESOURCE_DESC &from) {
    cudaResourceDesc to{.resType = static_cast<cudaResourceType>(from.resType), .res = {.reserved = {}}};
    switch (from.resType) {
    case CU_RESOURCE_TYPE_ARRAY:
        to.res.array = {convert<cudaArray_t>(from.res.array.hArray)};
        break;
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
        to.res.mipmap = {convert<cudaMipmappedArray_t>(from.res.mipmap.hMipmappedArray)};
        break;
    case CU_RESOURCE_TYPE_LINEAR: {
        const auto &[address, format, channels, size] = from.res.linear;
        to.res.linear = {toPointer(address), toRuntime({format, channels}), size};
        break;
    }
    case CU_RESOURCE_TYPE_PITCH2D: {
        const auto &[address, format, channels, width, height, pitch] = from.res.pitch2D;
        to.res.pitch2D = {toPointer(address), toRuntime({format, channels}), width, height, pitch};
        break;
    }
    }
    return to;
}

cudaChannelFormatDesc channelsOf(const cudaResourceDesc &resource) {
    if (resource.resType == cudaResourceTypeLinear)
        return resource.res.linear.desc;
    if (resource.resType == cudaResourceTypePitch2D)
        return resource.res.pitch2D.desc;
    CUarray array = toDriver(resource.res.array.array);
    if (resource.resType == cudaResourceTypeMipmappedArray)
        check(cuMipmappedArrayGetLevel(&array, toDriver(resource.res.mipmap.mipmap), 0));
    return toRuntime(formatOf(array));
}

bool isInteger(const cudaChannelFormatDesc &channels) {
    return channels.f == cudaChannelFormatKindSigned || channels.f == cudaChannelFormatKindUnsigned;
}

bool canNormalize(const cudaChannelFormatDesc &channels) {
    return channels.x < 32 && channels.f != cudaChannelFormatKindFloat;
}

cudaResourceDesc resourceOfTexture(cudaTextureObject_t texture) {
    CUDA_RESOURCE_DESC resource{};
    check(cuTexObjectGetResourceDesc(&resource, texture));
    return toRuntimeResource(resource);
}

constexpr std::pair<int cudaTextureDesc::*, unsigned> samplerFlags[] = {
    {&cudaTextureDesc::sRGB, CU_TRSF_SRGB},
    {&cudaTextureDesc::normalizedCoords, CU_TRSF_NORMALIZED_COORDINATES},
    {&cudaTextureDesc::disableTrilinearOptimization, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION},
    {&cudaTextureDesc::seamlessCubemap, CU_TRSF_SEAMLESS_CUBEMAP},
};

// The fields that the two APIs' sampler descriptions name alike.
template <class To, class From>
To copySampler(const From &from) {
    To to{};
    std::ranges::transform(
        from.addressMode, to.addressMode,
        convert<std::remove_extent_t<decltype(to.addressMode)>, std::remove_extent_t<decltype(From::addressMode)>>);
    std::ranges::copy(from.borderColor, to.borderColor);
    to.filterMode = convert<decltype(to.filterMode)>(from.filterMode);
    to.mipmapFilterMode = convert<decltype(to.filterMode)>(from.mipmapFilterMode);
    to.maxAnisotropy = from.maxAnisotropy;
    to.mipmapLevelBias = from.mipmapLevelBias;
    to.minMipmapLevelClamp = from.minMipmapLevelClamp;
    to.maxMipmapLevelClamp = from.maxMipmapLevelClamp;
    return to;
}

CUDA_TEXTURE_DESC toDriverSampler(const cudaTextureDesc &from, const cudaChannelFormatDesc &channels) {
    auto to = copySampler<CUDA_TEXTURE_DESC>(from);
    for (const auto &[field, flag] : samplerFlags)
        to.flags |= from.*field ? flag : 0;
    const bool wantsNormalized = from.readMode == cudaReadModeNormalizedFloat;
    if (isInteger(channels) && !(wantsNormalized && canNormalize(channels))) {
        require(from.filterMode != cudaFilterModeLinear, cudaErrorInvalidFilterSetting);
        to.flags |= CU_TRSF_READ_AS_INTEGER;
    }
    require(!wantsNormalized || canNormalize(channels), cudaErrorInvalidNormSetting);
    return to;
}

} // namespace

void cudaCreateTextureObject(cudaTextureObject_t *texture, const cudaResourceDesc *resourceDesc,
                             const cudaTextureDesc *textureDesc, const cudaResourceViewDesc *viewDesc) {
    const CUDA_RESOURCE_DESC resource = toDriverResource(required(resourceDesc));
    const CUDA_TEXTURE_DESC sampler = toDriverSampler(required(textureDesc), channelsOf(*resourceDesc));
    check(forward(cuTexObjectCreate, texture, &resource, &sampler, viewDesc));
}

void cudaGetTextureObjectResourceDesc(cudaResourceDesc *desc, cudaTextureObject_t texture) {
    required(desc) = resourceOfTexture(texture);
}

void cudaGetTextureObjectTextureDesc(cudaTextureDesc *desc, cudaTextureObject_t texture) {
    CUDA_TEXTURE_DESC sampler{};
    check(cuTexObjectGetTextureDesc(&sampler, texture));
    required(desc) = copySampler<cudaTextureDesc>(sampler);
    for (const auto &[field, flag] : samplerFlags)
        desc->*field = (sampler.flags & flag) != 0;
    if (canNormalize(channelsOf(resourceOfTexture(texture))) && !(sampler.flags & CU_TRSF_READ_AS_INTEGER))
        desc->readMode = cudaReadModeNormalizedFloat;
}

void cudaCreateSurfaceObject(cudaSurfaceObject_t *surface, const cudaResourceDesc *desc) {
    const CUDA_RESOURCE_DESC resource = toDriverResource(required(desc));
    check(cuSurfObjectCreate(surface, &resource));
}

void cudaGetSurfaceObjectResourceDesc(cudaResourceDesc *desc, cudaSurfaceObject_t surface) {
    CUDA_RESOURCE_DESC resource{};
    check(cuSurfObjectGetResourceDesc(&resource, surface));
    required(desc) = toRuntimeResource(resource);
}

} // namespace microcuda::runtime
