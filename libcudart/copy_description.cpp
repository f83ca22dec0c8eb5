// Checks and converts descriptions of copies.
#include "libcudart/copy_description.h"

#include "libcudart/channel_format.h"
#include "libcudart/registry.h"

#include <array>
#include <tuple>

namespace microcuda::runtime {
namespace {

struct Direction {
    CUmemorytype from;
    CUmemorytype to;
};

Direction directionOf(cudaMemcpyKind kind) {
    constexpr std::array<Direction, 5> directions = {{
        {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_HOST},
        {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE},
        {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST},
        {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE},
        {CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED},
    }};
    require(static_cast<size_t>(kind) < directions.size(), cudaErrorInvalidMemcpyDirection);
    return directions[kind];
}

cudaMemcpyKind kindOf(const CUDA_MEMCPY3D &copy) {
    if (copy.srcMemoryType == CU_MEMORYTYPE_UNIFIED || copy.dstMemoryType == CU_MEMORYTYPE_UNIFIED)
        return cudaMemcpyDefault;
    const bool toHost = copy.dstMemoryType == CU_MEMORYTYPE_HOST;
    if (copy.srcMemoryType == CU_MEMORYTYPE_HOST)
        return toHost ? cudaMemcpyHostToHost : cudaMemcpyHostToDevice;
    return toHost ? cudaMemcpyDeviceToHost : cudaMemcpyDeviceToDevice;
}

// The driver's structure spells each field once for each end.
auto sourceOf(auto &copy) {
    return std::tie(copy.srcMemoryType, copy.srcArray, copy.srcHost, copy.srcDevice, copy.srcPitch, copy.srcHeight,
                    copy.srcXInBytes, copy.srcY, copy.srcZ);
}

auto destinationOf(auto &copy) {
    return std::tie(copy.dstMemoryType, copy.dstArray, copy.dstHost, copy.dstDevice, copy.dstPitch, copy.dstHeight,
                    copy.dstXInBytes, copy.dstY, copy.dstZ);
}

void storeEnd(auto fields, const CopyEnd &end, CUmemorytype place, cudaExtent extent) {
    auto &[type, array, host, device, pitch, height, x, y, z] = fields;
    std::tie(x, y, z) = std::tie(end.position.x, end.position.y, end.position.z);
    require((end.array == nullptr) != (end.memory.ptr == nullptr));
    if (end.array) {
        require(place != CU_MEMORYTYPE_HOST, cudaErrorInvalidMemcpyDirection);
        type = CU_MEMORYTYPE_ARRAY;
        array = toDriver(end.array);
        return;
    }
    require(end.memory.pitch >= extent.width || (extent.height <= 1 && extent.depth <= 1), cudaErrorInvalidPitchValue);
    require(end.memory.ysize >= extent.height || extent.depth <= 1, cudaErrorInvalidPitchValue);
    type = place;
    pitch = end.memory.pitch;
    height = end.memory.ysize;
    if (place == CU_MEMORYTYPE_HOST)
        host = end.memory.ptr;
    else
        device = toAddress(end.memory.ptr);
}

CopyEnd loadEnd(auto fields) {
    const auto &[type, array, host, device, pitch, height, x, y, z] = fields;
    if (type == CU_MEMORYTYPE_ARRAY)
        return {.array = asHandle<cudaArray_t>(array), .position = {x, y, z}};
    void *pointer = type == CU_MEMORYTYPE_HOST ? const_cast<void *>(host) : toPointer(device);
    return {.memory = {pointer, pitch, 0, height}, .position = {x, y, z}};
}

// Once an array takes part, its elements are the unit of the width and of x at both ends. The manual says bytes for
// the pointer's end; NVIDIA's runtime does this.
size_t unitOf(cudaArray_const_t to, cudaArray_const_t from) {
    const size_t toUnit = to ? elementSize(toDriver(to)) : 0;
    const size_t fromUnit = from ? elementSize(toDriver(from)) : 0;
    require(!to || !from || toUnit == fromUnit);
    return to ? toUnit : from ? fromUnit : 1;
}

} // namespace

CopyEnd CopyEnd::inArray(cudaArray_const_t array, size_t x, size_t y) {
    require(array != nullptr, cudaErrorInvalidResourceHandle);
    return {.array = array, .position = {x, y, 0}};
}

CUDA_MEMCPY3D describeCopy(const CopyEnd &to, const CopyEnd &from, cudaExtent extent, cudaMemcpyKind kind) {
    const Direction direction = directionOf(kind);
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization)
    CUDA_MEMCPY3D copy{.WidthInBytes = extent.width, .Height = extent.height, .Depth = extent.depth};
    storeEnd(sourceOf(copy), from, direction.from, extent);
    storeEnd(destinationOf(copy), to, direction.to, extent);
    return copy;
}

CUDA_MEMCPY3D describeCopy(const cudaMemcpy3DParms &copy) {
    const size_t unit = unitOf(copy.dstArray, copy.srcArray);
    const auto inBytes = [&](cudaPos at) { return cudaPos{at.x * unit, at.y, at.z}; };
    return describeCopy({copy.dstArray, copy.dstPtr, inBytes(copy.dstPos)},
                        {copy.srcArray, copy.srcPtr, inBytes(copy.srcPos)},
                        {copy.extent.width * unit, copy.extent.height, copy.extent.depth}, copy.kind);
}

CUDA_MEMCPY3D describeCopy(const LinearCopy &copy) {
    return describeCopy(CopyEnd::pitched(copy.to, 0), CopyEnd::pitched(copy.from, 0), {copy.size, 1, 1}, copy.kind);
}

cudaMemcpy3DParms toRuntime(const CUDA_MEMCPY3D &copy) {
    const CopyEnd from = loadEnd(sourceOf(copy));
    const CopyEnd to = loadEnd(destinationOf(copy));
    const size_t unit = unitOf(to.array, from.array);
    const auto inUnits = [&](cudaPos at) { return cudaPos{at.x / unit, at.y, at.z}; };
    return {.srcArray = const_cast<cudaArray_t>(from.array),
            .srcPos = inUnits(from.position),
            .srcPtr = from.memory,
            .dstArray = const_cast<cudaArray_t>(to.array),
            .dstPos = inUnits(to.position),
            .dstPtr = to.memory,
            .extent = {copy.WidthInBytes / unit, copy.Height, copy.Depth},
            .kind = kindOf(copy)};
}

LinearCopy LinearCopy::toSymbol(const void *symbol, const void *from, size_t size, size_t offset, cudaMemcpyKind kind) {
    void *to = addressInSymbol(symbol, offset, size);
    require(directionOf(kind).to != CU_MEMORYTYPE_HOST, cudaErrorInvalidMemcpyDirection);
    return {to, from, size, kind};
}

LinearCopy LinearCopy::fromSymbol(void *to, const void *symbol, size_t size, size_t offset, cudaMemcpyKind kind) {
    const void *from = addressInSymbol(symbol, offset, size);
    require(directionOf(kind).from != CU_MEMORYTYPE_HOST, cudaErrorInvalidMemcpyDirection);
    return {to, from, size, kind};
}

} // namespace microcuda::runtime
