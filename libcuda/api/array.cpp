// Arrays, mipmapped arrays, and the copies that treat an array as one row. Copies of boxes are in copy.cpp.
#include "libcuda/core/array.h"

#include "libcuda/api/entry.h"
#include "libcuda/core/transfer.h"

namespace microcuda::api {
namespace {

// One side of a copy.
struct End {
    CUmemorytype type;
    const void *host = nullptr;
    CUdeviceptr device = 0;
    CUarray array = nullptr;
    size_t offset = 0;
};

End onHost(const void *pointer) { return {.type = CU_MEMORYTYPE_HOST, .host = pointer}; }
End onDevice(CUdeviceptr address) { return {.type = CU_MEMORYTYPE_DEVICE, .device = address}; }
End inArray(CUarray array, size_t offset) { return {.type = CU_MEMORYTYPE_ARRAY, .array = array, .offset = offset}; }

void copyRow(Stream &stream, const End &to, const End &from, size_t bytes, Blocking blocking = Blocking::Yes) {
    const CUDA_MEMCPY3D row{.srcXInBytes = from.offset,
                            .srcMemoryType = from.type,
                            .srcHost = from.host,
                            .srcDevice = from.device,
                            .srcArray = from.array,
                            .dstXInBytes = to.offset,
                            .dstMemoryType = to.type,
                            .dstHost = const_cast<void *>(to.host),
                            .dstDevice = to.device,
                            .dstArray = to.array,
                            .WidthInBytes = bytes,
                            .Height = 1,
                            .Depth = 1};
    transfer(stream, Copy(row), blocking);
}

} // namespace

ENTRY(cuDeviceGetTexture1DLinearMaxWidth, size_t &width, CUarray_format format, unsigned channels, Device /*device*/) {
    (void)checkedFormat(format, channels);
    width = device::attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
}

ENTRY(cuArray3DCreate_v2, Context &context, CUarray &handle, const CUDA_ARRAY3D_DESCRIPTOR &descriptor) {
    rejectIfUnsafe();
    handle = Array::create(context, descriptor)->handle();
}

ENTRY(cuArrayCreate_v2, Context &context, CUarray &handle, const CUDA_ARRAY_DESCRIPTOR &flat) {
    cuArray3DCreate_v2Body(context, handle, {flat.Width, flat.Height, 0, flat.Format, flat.NumChannels, 0});
}

ENTRY(cuArray3DGetDescriptor_v2, CUDA_ARRAY3D_DESCRIPTOR &descriptor, Array &array) { descriptor = array.descriptor; }

ENTRY(cuArrayGetDescriptor_v2, CUDA_ARRAY_DESCRIPTOR &flat, Array &array) {
    flat = {array.descriptor.Width, array.descriptor.Height, array.descriptor.Format, array.descriptor.NumChannels};
}

// A level lives as long as its mipmapped array, whatever the program asks.
ENTRY(cuArrayDestroy, Array &array) {
    rejectIfUnsafe();
    if (array.role == Array::Role::Whole)
        array.destroy();
}

ENTRY(cuMipmappedArrayCreate, Context &context, CUmipmappedArray &handle, const CUDA_ARRAY3D_DESCRIPTOR &descriptor,
      unsigned levelCount) {
    rejectIfUnsafe();
    handle = MipmappedArray::create(context, descriptor, levelCount)->handle();
}

ENTRY(cuMipmappedArrayGetLevel, CUarray &handle, MipmappedArray &mipmap, unsigned level) {
    require(level < mipmap.levels.size());
    handle = mipmap.levels[level]->handle();
}

ENTRY(cuMipmappedArrayDestroy, MipmappedArray &mipmap) {
    rejectIfUnsafe();
    mipmap.destroy();
}

// These apply only to YUV, sparse and deferred-mapping arrays, and no array of ours is one.
ENTRY(cuArrayGetPlane, CUarray & /*plane*/, Array & /*array*/, unsigned /*index*/) { reject(); }

ENTRY(cuArrayGetSparseProperties, CUDA_ARRAY_SPARSE_PROPERTIES * /*properties*/, CUarray /*array*/) { reject(); }

ENTRY(cuMipmappedArrayGetSparseProperties, CUDA_ARRAY_SPARSE_PROPERTIES * /*properties*/, CUmipmappedArray /*mipmap*/) {
    reject();
}

ENTRY(cuArrayGetMemoryRequirements, CUDA_ARRAY_MEMORY_REQUIREMENTS * /*requirements*/, CUarray /*array*/, Device) {
    reject();
}

ENTRY(cuMipmappedArrayGetMemoryRequirements, CUDA_ARRAY_MEMORY_REQUIREMENTS * /*requirements*/,
      CUmipmappedArray /*mipmap*/, Device) {
    reject();
}

ENTRY(cuMemcpyHtoA_v2, Stream &stream, CUarray to, size_t offset, const void *from, size_t bytes) {
    copyRow(stream, inArray(to, offset), onHost(from), bytes);
}

ENTRY(cuMemcpyHtoAAsync_v2, CUarray to, size_t offset, const void *from, size_t bytes, Stream &stream) {
    copyRow(stream, inArray(to, offset), onHost(from), bytes, Blocking::No);
}

ENTRY(cuMemcpyAtoH_v2, Stream &stream, void *to, CUarray from, size_t offset, size_t bytes) {
    copyRow(stream, onHost(to), inArray(from, offset), bytes);
}

ENTRY(cuMemcpyAtoHAsync_v2, void *to, CUarray from, size_t offset, size_t bytes, Stream &stream) {
    copyRow(stream, onHost(to), inArray(from, offset), bytes, Blocking::No);
}

ENTRY(cuMemcpyDtoA_v2, Stream &stream, CUarray to, size_t offset, CUdeviceptr from, size_t bytes) {
    copyRow(stream, inArray(to, offset), onDevice(from), bytes);
}

ENTRY(cuMemcpyAtoD_v2, Stream &stream, CUdeviceptr to, CUarray from, size_t offset, size_t bytes) {
    copyRow(stream, onDevice(to), inArray(from, offset), bytes);
}

ENTRY(cuMemcpyAtoA_v2, Stream &stream, CUarray to, size_t toOffset, CUarray from, size_t fromOffset, size_t bytes) {
    copyRow(stream, inArray(to, toOffset), inArray(from, fromOffset), bytes);
}

} // namespace microcuda::api
