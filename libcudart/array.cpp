// Arrays and mipmapped arrays. Their handles and flags are the driver's own.
#include "libcudart/channel_format.h"
#include "libcudart/entry_points.h"
#include "libcudart/forward.h"

namespace microcuda::runtime {
namespace {

CUDA_ARRAY3D_DESCRIPTOR descriptorFor(const cudaChannelFormatDesc *description, cudaExtent extent, unsigned flags) {
    const TexelFormat texel = toDriver(required(description));
    return {extent.width, extent.height, extent.depth, texel.format, texel.channels, flags};
}

void createArray(cudaArray_t *array, const cudaChannelFormatDesc *description, cudaExtent extent, unsigned flags) {
    required(array) = nullptr;
    const CUDA_ARRAY3D_DESCRIPTOR descriptor = descriptorFor(description, extent, flags);
    check(forward(cuArray3DCreate, array, &descriptor));
}

} // namespace

void cudaMallocArray(cudaArray_t *array, const cudaChannelFormatDesc *desc, size_t width, size_t height,
                     unsigned flags) {
    require((flags & (cudaArrayLayered | cudaArrayCubemap)) == 0);
    createArray(array, desc, {width, height, 0}, flags);
}

void cudaMalloc3DArray(cudaArray_t *array, const cudaChannelFormatDesc *desc, cudaExtent extent, unsigned flags) {
    createArray(array, desc, extent, flags);
}

void cudaMallocMipmappedArray(cudaMipmappedArray_t *array, const cudaChannelFormatDesc *desc, cudaExtent extent,
                              unsigned levels, unsigned flags) {
    required(array) = nullptr;
    const CUDA_ARRAY3D_DESCRIPTOR descriptor = descriptorFor(desc, extent, flags);
    check(forward(cuMipmappedArrayCreate, array, &descriptor, levels));
}

void cudaExternalMemoryGetMappedMipmappedArray(cudaMipmappedArray_t *array, cudaExternalMemory_t memory,
                                               const cudaExternalMemoryMipmappedArrayDesc *desc) {
    require(desc != nullptr);
    const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC descriptor{
        desc->offset, descriptorFor(&desc->formatDesc, desc->extent, desc->flags), desc->numLevels};
    check(forward(cuExternalMemoryGetMappedMipmappedArray, array, memory, &descriptor));
}

void cudaFreeArray(cudaArray_t array) {
    if (array)
        check(cuArrayDestroy(toDriver(array)));
}

void cudaFreeMipmappedArray(cudaMipmappedArray_t array) {
    if (array)
        check(cuMipmappedArrayDestroy(toDriver(array)));
}

void cudaArrayGetInfo(cudaChannelFormatDesc *desc, cudaExtent *extent, unsigned *flags, cudaArray_t array) {
    const CUDA_ARRAY3D_DESCRIPTOR descriptor = describe(toDriver(array));
    if (desc)
        *desc = toRuntime({descriptor.Format, descriptor.NumChannels});
    if (extent)
        *extent = {descriptor.Width, descriptor.Height, descriptor.Depth};
    if (flags)
        *flags = descriptor.Flags;
}

void cudaGetChannelDesc(cudaChannelFormatDesc *desc, cudaArray_const_t array) {
    require(desc != nullptr);
    *desc = toRuntime(formatOf(toDriver(array)));
}

void cudaDeviceGetTexture1DLinearMaxWidth(size_t *width, const cudaChannelFormatDesc *desc, int device) {
    const TexelFormat texel = toDriver(required(desc));
    check(cuDeviceGetTexture1DLinearMaxWidth(width, texel.format, texel.channels, device));
}

} // namespace microcuda::runtime
