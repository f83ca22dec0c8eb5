// Texture and surface objects.
#include "libcuda/core/texture.h"

#include "libcuda/api/entry.h"

#include <algorithm>

namespace microcuda::api {
namespace {

// An unknown address mode is an error on an axis that the texture has, and means clamp on the others.
CUDA_TEXTURE_DESC checkedSampling(CUDA_TEXTURE_DESC sampling, const TextureStorage &storage) {
    for (unsigned axis = 0; axis < std::size(sampling.addressMode); ++axis) {
        if (static_cast<unsigned>(sampling.addressMode[axis]) <= CU_TR_ADDRESS_MODE_BORDER)
            continue;
        require(axis >= storage.axisCount());
        sampling.addressMode[axis] = CU_TR_ADDRESS_MODE_CLAMP;
    }
    for (const unsigned filter : {sampling.filterMode, sampling.mipmapFilterMode})
        require(filter <= CU_TR_FILTER_MODE_LINEAR);
    constexpr unsigned belowSeamless = CU_TRSF_SEAMLESS_CUBEMAP - 1; // two of these bits have no name
    requireFlags(sampling.flags,
                 belowSeamless | (storage.shape() == sampling::Shape::Cube ? CU_TRSF_SEAMLESS_CUBEMAP : 0));
    return sampling;
}

} // namespace

ENTRY(cuTexObjectCreate, Context &context, CUtexObject &handle, const CUDA_RESOURCE_DESC &resource,
      const CUDA_TEXTURE_DESC &sampling, const CUDA_RESOURCE_VIEW_DESC *view) {
    rejectIfUnsafe();
    TextureStorage storage(resource);
    CUDA_RESOURCE_VIEW_DESC applied{};
    if (view && storage.isArray())
        storage.narrowTo(applied = *view);
    handle = TextureObject::create(context, resource, storage, checkedSampling(sampling, storage), applied)->expose();
}

ENTRY(cuTexObjectDestroy, Context & /*context*/, CUtexObject handle) {
    rejectIfUnsafe();
    if (handle != 0)
        TextureObject::named(handle)->destroy();
}

ENTRY(cuTexObjectGetResourceDesc, CUDA_RESOURCE_DESC &resource, CUtexObject handle) {
    resource = TextureObject::named(handle)->resource;
}

ENTRY(cuTexObjectGetResourceViewDesc, CUDA_RESOURCE_VIEW_DESC &view, CUtexObject handle) {
    view = TextureObject::named(handle)->view;
}

ENTRY(cuTexObjectGetTextureDesc, CUDA_TEXTURE_DESC &sampling, CUtexObject handle) {
    sampling = TextureObject::named(handle)->sampling;
    std::ranges::fill(sampling.borderColor, 0.0F); // NVIDIA's driver does not give it back either
}

// Despite the manual, the array need not have CUDA_ARRAY3D_SURFACE_LDST.
ENTRY(cuSurfObjectCreate, Context &context, CUsurfObject &handle, const CUDA_RESOURCE_DESC &resource) {
    rejectIfUnsafe();
    require(resource.resType == CU_RESOURCE_TYPE_ARRAY && resource.flags == 0);
    auto descriptor = describeSurface(Array::get(resource.res.array.hArray, CUDA_ERROR_INVALID_VALUE));
    handle = SurfaceObject::create(context, resource, std::move(descriptor))->expose();
}

ENTRY(cuSurfObjectDestroy, Context & /*context*/, CUsurfObject handle) {
    rejectIfUnsafe();
    if (handle != 0)
        SurfaceObject::named(handle)->destroy();
}

ENTRY(cuSurfObjectGetResourceDesc, CUDA_RESOURCE_DESC &resource, CUsurfObject handle) {
    resource = SurfaceObject::named(handle)->resource;
}

} // namespace microcuda::api
