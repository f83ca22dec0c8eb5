// Linear memory. Unlike the driver, the runtime answers a request for no bytes with a null pointer.
#include "libcudart/entry_points.h"
#include "libcudart/forward.h"

#include <array>

namespace microcuda::runtime {
namespace {

template <class Allocator, class... Flags>
void allocate(Allocator allocator, void **pointer, size_t size, Flags... flags) {
    required(pointer) = nullptr;
    if (size)
        check(forward(allocator, pointer, size, flags...));
}

cudaPitchedPtr allocatePitched(cudaExtent extent) {
    constexpr unsigned accessSize = 4;
    cudaPitchedPtr result{.xsize = extent.width, .ysize = extent.height};
    size_t rows = 0;
    require(!__builtin_mul_overflow(extent.height, extent.depth, &rows), cudaErrorMemoryAllocation);
    if (extent.width && rows)
        check(forward(cuMemAllocPitch, &result.ptr, &result.pitch, extent.width, rows, accessSize));
    return result;
}

} // namespace

void cudaMalloc(void **devPtr, size_t size) { allocate(cuMemAlloc, devPtr, size); }

void cudaMallocManaged(void **devPtr, size_t size, unsigned flags) { allocate(cuMemAllocManaged, devPtr, size, flags); }

void cudaMallocHost(void **pointer, size_t size) { allocate(cuMemHostAlloc, pointer, size, 0U); }

void cudaHostAlloc(void **pointer, size_t size, unsigned flags) { allocate(cuMemHostAlloc, pointer, size, flags); }

void cudaMallocPitch(void **devPtr, size_t *pitch, size_t width, size_t height) {
    require(devPtr && pitch);
    const cudaPitchedPtr result = allocatePitched({width, height, 1});
    *devPtr = result.ptr;
    *pitch = result.pitch;
}

void cudaMalloc3D(cudaPitchedPtr *pointer, cudaExtent extent) {
    require(pointer != nullptr);
    *pointer = allocatePitched(extent);
}

void cudaFreeHost(void *pointer) {
    if (pointer)
        check(cuMemFreeHost(pointer));
}

void cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer) {
    require(attributes != nullptr);
    cudaPointerAttributes result{};
    unsigned type = 0;
    unsigned isManaged = 0;
    std::array queries = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                          CU_POINTER_ATTRIBUTE_HOST_POINTER};
    std::array<void *, queries.size()> answers = {&type, &isManaged, &result.device,
                                                  static_cast<void *>(&result.devicePointer),
                                                  static_cast<void *>(&result.hostPointer)};
    check(cuPointerGetAttributes(queries.size(), queries.data(), answers.data(), toAddress(pointer)));
    result.type = isManaged ? cudaMemoryTypeManaged : static_cast<cudaMemoryType>(type);
    if (result.type == cudaMemoryTypeUnregistered)
        result.device = cudaInvalidDeviceId;
    *attributes = result;
}

} // namespace microcuda::runtime
