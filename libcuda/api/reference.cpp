// The deprecated texture and surface references. Which values the setters refuse is as NVIDIA's driver has it.
#include "libcuda/core/reference.h"

#include "libcuda/api/entry.h"

#include <algorithm>

namespace microcuda::api {
namespace {

using State = TextureReference::State;

template <class Value>
void setSampling(TextureReference &texture, Value CUDA_TEXTURE_DESC::*field, Value value) {
    texture.change([&](State &state) { state.sampling.*field = value; });
}

void bindArray(TextureReference &texture, const CUDA_RESOURCE_DESC &resource, const Array &firstLevel, unsigned flags) {
    requireFlags(flags, CU_TRSA_OVERRIDE_FORMAT);
    texture.change([&](State &state) {
        state.resource = resource;
        if (flags & CU_TRSA_OVERRIDE_FORMAT) {
            state.format = firstLevel.descriptor.Format;
            state.channels = firstLevel.descriptor.NumChannels;
        }
    });
}

} // namespace

ENTRY(cuModuleGetTexRef, CUtexref &handle, Module &module, std::string_view name) {
    handle = TextureReference::in(module, name)->handle();
}

ENTRY(cuModuleGetSurfRef, CUsurfref &handle, Module &module, std::string_view name) {
    handle = SurfaceReference::in(module, name)->handle();
}

ENTRY(cuTexRefCreate, Context &context, CUtexref &handle) { handle = TextureReference::create(context)->handle(); }

ENTRY(cuTexRefDestroy, TextureReference &texture) {
    if (!texture.belongsToModule())
        texture.destroy();
}

// A kernel reaches its module's references without being told of them.
ENTRY(cuParamSetTexRef, Function & /*function*/, int /*unit*/, TextureReference &texture) {
    require(texture.state().resource);
}

ENTRY(cuTexRefSetArray, TextureReference &texture, Array &array, unsigned flags) {
    bindArray(texture, {.resType = CU_RESOURCE_TYPE_ARRAY, .res = {.array = {array.handle()}}}, array, flags);
}

ENTRY(cuTexRefSetMipmappedArray, TextureReference &texture, MipmappedArray &mipmap, unsigned flags) {
    bindArray(texture, {.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, .res = {.mipmap = {mipmap.handle()}}},
              *mipmap.levels[0], flags);
}

// The texture starts at the aligned address before `start`, and the kernel must add the difference.
ENTRY(cuTexRefSetAddress_v2, size_t *offset, TextureReference &texture, CUdeviceptr start, size_t bytes) {
    const size_t excess = start % device::attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
    require(offset || excess == 0);
    texture.change([&](State &state) {
        const auto format = sampling::texelFormat(state.format, state.channels);
        require(format && std::cmp_less_equal(bytes / format->bytes(),
                                              device::attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH)));
        state.resource = {.resType = CU_RESOURCE_TYPE_LINEAR,
                          .res = {.linear = {start - excess, state.format, state.channels, bytes + excess}}};
    });
    storeIfWanted(offset, excess);
}

ENTRY(cuTexRefSetAddress2D_v3, TextureReference &texture, const CUDA_ARRAY_DESCRIPTOR &image, CUdeviceptr start,
      size_t pitch) {
    const CUDA_RESOURCE_DESC resource = {
        .resType = CU_RESOURCE_TYPE_PITCH2D,
        .res = {.pitch2D = {start, image.Format, image.NumChannels, image.Width, image.Height, pitch}}};
    const TextureStorage checked(resource);
    texture.change([&](State &state) {
        state.resource = resource;
        state.format = image.Format;
        state.channels = image.NumChannels;
    });
}

ENTRY(cuTexRefSetAddress2D_v2, TextureReference &texture, const CUDA_ARRAY_DESCRIPTOR &image, CUdeviceptr start,
      size_t pitch) {
    cuTexRefSetAddress2D_v3Body(texture, image, start, pitch);
}

ENTRY(cuTexRefSetFormat, TextureReference &texture, CUarray_format format, int channels) {
    require(channels == 1 || channels == 2 || channels == 4);
    texture.change([&](State &state) {
        state.format = format;
        state.channels = channels;
    });
}

ENTRY(cuTexRefSetAddressMode, TextureReference &texture, int axis, CUaddress_mode mode) {
    require(axis >= 0 && axis < 3);
    const bool isKnown = static_cast<unsigned>(mode) <= CU_TR_ADDRESS_MODE_BORDER;
    texture.change([&](State &state) { state.sampling.addressMode[axis] = isKnown ? mode : CU_TR_ADDRESS_MODE_CLAMP; });
}

ENTRY(cuTexRefSetFilterMode, TextureReference &texture, CUfilter_mode mode) {
    setSampling(texture, &CUDA_TEXTURE_DESC::filterMode, mode);
}

ENTRY(cuTexRefSetMipmapFilterMode, TextureReference &texture, CUfilter_mode mode) {
    require(static_cast<unsigned>(mode) <= CU_TR_FILTER_MODE_LINEAR);
    setSampling(texture, &CUDA_TEXTURE_DESC::mipmapFilterMode, mode);
}

ENTRY(cuTexRefSetMipmapLevelBias, TextureReference &texture, float bias) {
    setSampling(texture, &CUDA_TEXTURE_DESC::mipmapLevelBias, bias);
}

ENTRY(cuTexRefSetMipmapLevelClamp, TextureReference &texture, float least, float most) {
    texture.change([&](State &state) {
        state.sampling.minMipmapLevelClamp = least;
        state.sampling.maxMipmapLevelClamp = most;
    });
}

ENTRY(cuTexRefSetMaxAnisotropy, TextureReference &texture, unsigned ratio) {
    setSampling(texture, &CUDA_TEXTURE_DESC::maxAnisotropy, ratio);
}

ENTRY(cuTexRefSetBorderColor, TextureReference &texture, const float *colour) {
    require(colour);
    texture.change([&](State &state) { std::copy_n(colour, 4, state.sampling.borderColor); });
}

ENTRY(cuTexRefSetFlags, TextureReference &texture, unsigned flags) {
    require(flags < CU_TRSF_SEAMLESS_CUBEMAP);
    setSampling(texture, &CUDA_TEXTURE_DESC::flags, flags);
}

ENTRY(cuTexRefGetAddress_v2, CUdeviceptr &start, TextureReference &texture) {
    const State state = texture.state();
    if (state.resource && state.resource->resType == CU_RESOURCE_TYPE_PITCH2D)
        start = state.resource->res.pitch2D.devPtr;
    else
        start = state.boundTo(CU_RESOURCE_TYPE_LINEAR).res.linear.devPtr;
}

ENTRY(cuTexRefGetArray, CUarray &array, TextureReference &texture) {
    array = texture.state().boundTo(CU_RESOURCE_TYPE_ARRAY).res.array.hArray;
}

ENTRY(cuTexRefGetMipmappedArray, CUmipmappedArray &mipmap, TextureReference &texture) {
    mipmap = texture.state().boundTo(CU_RESOURCE_TYPE_MIPMAPPED_ARRAY).res.mipmap.hMipmappedArray;
}

ENTRY(cuTexRefGetFormat, CUarray_format *format, int *channels, TextureReference &texture) {
    const State state = texture.state();
    storeIfWanted(format, state.format);
    storeIfWanted(channels, static_cast<int>(state.channels));
}

ENTRY(cuTexRefGetAddressMode, CUaddress_mode &mode, TextureReference &texture, int axis) {
    require(axis >= 0 && axis < 3);
    mode = texture.state().sampling.addressMode[axis];
}

ENTRY(cuTexRefGetFilterMode, CUfilter_mode &mode, TextureReference &texture) {
    mode = texture.state().sampling.filterMode;
}

ENTRY(cuTexRefGetMipmapFilterMode, CUfilter_mode &mode, TextureReference &texture) {
    mode = texture.state().sampling.mipmapFilterMode;
}

ENTRY(cuTexRefGetMipmapLevelBias, float &bias, TextureReference &texture) {
    bias = texture.state().sampling.mipmapLevelBias;
}

ENTRY(cuTexRefGetMipmapLevelClamp, float &least, float &most, TextureReference &texture) {
    const State state = texture.state();
    least = state.sampling.minMipmapLevelClamp;
    most = state.sampling.maxMipmapLevelClamp;
}

ENTRY(cuTexRefGetMaxAnisotropy, int &ratio, TextureReference &texture) {
    ratio = static_cast<int>(texture.state().sampling.maxAnisotropy);
}

ENTRY(cuTexRefGetBorderColor, float *colour, TextureReference &texture) {
    require(colour);
    const State state = texture.state();
    std::ranges::copy(state.sampling.borderColor, colour);
}

ENTRY(cuTexRefGetFlags, unsigned &flags, TextureReference &texture) { flags = texture.state().sampling.flags; }

ENTRY(cuSurfRefSetArray, SurfaceReference &surface, Array &array, unsigned flags) {
    require(flags == 0);
    surface.bind(array);
}

ENTRY(cuSurfRefGetArray, CUarray &array, SurfaceReference &surface) {
    require(surface.array());
    array = surface.array();
}

} // namespace microcuda::api
