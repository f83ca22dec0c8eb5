// Copies and fills of linear memory, and copies of boxes. Copies that name an array go through the same Copy.
#include "libcuda/api/entry.h"
#include "libcuda/api/runs.h"
#include "libcuda/core/operation.h"

#include <algorithm>

namespace microcuda::api {
namespace {

constexpr CUmemorytype onHost = CU_MEMORYTYPE_HOST;
constexpr CUmemorytype onDevice = CU_MEMORYTYPE_DEVICE;
constexpr CUmemorytype anywhere = CU_MEMORYTYPE_UNIFIED;

Copy hostToDevice(CUdeviceptr to, const void *from, size_t bytes) {
    return Copy::linear(onDevice, to, onHost, addressOf(from), bytes);
}

Copy deviceToHost(void *to, CUdeviceptr from, size_t bytes) {
    return Copy::linear(onHost, addressOf(to), onDevice, from, bytes);
}

Copy withinDevice(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return Copy::linear(onDevice, to, onDevice, from, bytes);
}

// The 2D and peer descriptions have fields of the same names as the 3D one.
template <class Description>
Copy boxCopy(const Description &given) {
    CUDA_MEMCPY3D box{.srcXInBytes = given.srcXInBytes,
                      .srcY = given.srcY,
                      .srcMemoryType = given.srcMemoryType,
                      .srcHost = given.srcHost,
                      .srcDevice = given.srcDevice,
                      .srcArray = given.srcArray,
                      .srcPitch = given.srcPitch,
                      .dstXInBytes = given.dstXInBytes,
                      .dstY = given.dstY,
                      .dstMemoryType = given.dstMemoryType,
                      .dstHost = given.dstHost,
                      .dstDevice = given.dstDevice,
                      .dstArray = given.dstArray,
                      .dstPitch = given.dstPitch,
                      .WidthInBytes = given.WidthInBytes,
                      .Height = given.Height,
                      .Depth = 1};
    if constexpr (requires { given.Depth; }) {
        std::tie(box.srcZ, box.srcLOD, box.srcHeight) = std::tie(given.srcZ, given.srcLOD, given.srcHeight);
        std::tie(box.dstZ, box.dstLOD, box.dstHeight) = std::tie(given.dstZ, given.dstLOD, given.dstHeight);
        box.Depth = given.Depth;
    }
    return Copy(box);
}

template <class Element>
Fill rectangle(CUdeviceptr to, size_t pitch, Element value, size_t width, size_t height) {
    return Fill(
        {.dst = to, .pitch = pitch, .value = value, .elementSize = sizeof value, .width = width, .height = height});
}

template <class Element>
Fill row(CUdeviceptr to, Element value, size_t count) {
    return rectangle(to, 0, value, count, 1);
}

// A batch is checked whole before any of it is queued. `failed` learns which member was at fault.
class Batch {
public:
    Batch(Stream &stream, size_t count, size_t *failed) : stream(stream), failed(failed) {
        storeIfWanted(failed, SIZE_MAX);
        require(count != 0 && stream.role != Stream::Role::Legacy);
        require(!isCapturing(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }

    template <class Describe>
    void add(CUmemcpySrcAccessOrder order, unsigned flags, const Describe &describe) {
        storeIfWanted(failed, copies.size());
        require(order >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM && order <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY);
        requireFlags(flags, CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE);
        Copy &copy = copies.emplace_back(describe());
        require(copy.extent.bytes() != 0);
        if (order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL)
            copy.from.region = cpu::snapshotOf(copy.from.region, copy.extent);
        storeIfWanted(failed, SIZE_MAX);
    }

    void submit() {
        for (const Copy &copy : copies)
            stream.append(copy.command());
    }

private:
    Stream &stream;
    size_t *failed;
    std::vector<Copy> copies;
};

// Lengths count elements, which are an array's if either side is one, and otherwise bytes.
Copy batchCopy(const CUDA_MEMCPY3D_BATCH_OP &operation) {
    size_t element = 0;
    for (const CUmemcpy3DOperand *operand : {&operation.src, &operation.dst}) {
        if (operand->type == CU_MEMCPY_OPERAND_TYPE_POINTER)
            continue;
        require(operand->type == CU_MEMCPY_OPERAND_TYPE_ARRAY);
        const size_t bytes = arrayWindow(operand->op.array.array).elementBytes;
        require(element == 0 || element == bytes);
        element = bytes;
    }
    element = std::max<size_t>(element, 1);
    const auto fields = [&](const CUmemcpy3DOperand &operand) {
        using Fields = std::tuple<CUmemorytype, CUarray, size_t, size_t, size_t, CUdeviceptr, size_t, size_t>;
        const auto &[array, offset] = operand.op.array;
        const auto &linear = operand.op.ptr;
        if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY)
            return Fields(CU_MEMORYTYPE_ARRAY, array, checkedProduct(offset.x, element), offset.y, offset.z, 0, 0, 0);
        return Fields(anywhere, nullptr, 0, 0, 0, linear.ptr, checkedProduct(linear.rowLength, element),
                      linear.layerHeight);
    };

    const auto [width, height, depth] = operation.extent;

    CUDA_MEMCPY3D box{.srcMemoryType = anywhere,
                      .dstMemoryType = anywhere,
                      .WidthInBytes = checkedProduct(width, element),
                      .Height = height,
                      .Depth = depth};
    std::tie(box.srcMemoryType, box.srcArray, box.srcXInBytes, box.srcY, box.srcZ, box.srcDevice, box.srcPitch,
             box.srcHeight) = fields(operation.src);
    std::tie(box.dstMemoryType, box.dstArray, box.dstXInBytes, box.dstY, box.dstZ, box.dstDevice, box.dstPitch,
             box.dstHeight) = fields(operation.dst);
    return Copy(box);
}

} // namespace

ENTRY(cuMemcpy, Stream &stream, CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    transfer(stream, Copy::linear(anywhere, to, anywhere, from, bytes), Blocking::Yes);
}

ENTRY(cuMemcpyAsync, CUdeviceptr to, CUdeviceptr from, size_t bytes, Stream &stream) {
    transfer(stream, Copy::linear(anywhere, to, anywhere, from, bytes), Blocking::No);
}

ENTRY(cuMemcpyHtoD_v2, Stream &stream, CUdeviceptr to, const void *from, size_t bytes) {
    transfer(stream, hostToDevice(to, from, bytes), Blocking::Yes);
}

ENTRY(cuMemcpyHtoDAsync_v2, CUdeviceptr to, const void *from, size_t bytes, Stream &stream) {
    transfer(stream, hostToDevice(to, from, bytes), Blocking::No);
}

ENTRY(cuMemcpyDtoH_v2, Stream &stream, void *to, CUdeviceptr from, size_t bytes) {
    transfer(stream, deviceToHost(to, from, bytes), Blocking::Yes);
}

ENTRY(cuMemcpyDtoHAsync_v2, void *to, CUdeviceptr from, size_t bytes, Stream &stream) {
    transfer(stream, deviceToHost(to, from, bytes), Blocking::No);
}

ENTRY(cuMemcpyDtoD_v2, Stream &stream, CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    transfer(stream, withinDevice(to, from, bytes), Blocking::Yes);
}

ENTRY(cuMemcpyDtoDAsync_v2, CUdeviceptr to, CUdeviceptr from, size_t bytes, Stream &stream) {
    transfer(stream, withinDevice(to, from, bytes), Blocking::No);
}

ENTRY(cuMemcpyPeer, Stream &stream, CUdeviceptr to, Context & /*toContext*/, CUdeviceptr from,
      Context & /*fromContext*/, size_t bytes) {
    transfer(stream, withinDevice(to, from, bytes), Blocking::Yes);
}

ENTRY(cuMemcpyPeerAsync, CUdeviceptr to, Context & /*toContext*/, CUdeviceptr from, Context & /*fromContext*/,
      size_t bytes, Stream &stream) {
    rejectIfCapturing(stream);
    transfer(stream, withinDevice(to, from, bytes), Blocking::No);
}

ENTRY(cuMemcpy2D_v2, Stream &stream, const CUDA_MEMCPY2D &copy) { transfer(stream, boxCopy(copy), Blocking::Yes); }

ENTRY(cuMemcpy2DAsync_v2, const CUDA_MEMCPY2D &copy, Stream &stream) { transfer(stream, boxCopy(copy), Blocking::No); }

ENTRY(cuMemcpy2DUnaligned_v2, Stream &stream, const CUDA_MEMCPY2D &copy) {
    transfer(stream, boxCopy(copy), Blocking::Yes);
}

ENTRY(cuMemcpy3D_v2, Stream &stream, const CUDA_MEMCPY3D &copy) { transfer(stream, Copy(copy), Blocking::Yes); }

ENTRY(cuMemcpy3DAsync_v2, const CUDA_MEMCPY3D &copy, Stream &stream) { transfer(stream, Copy(copy), Blocking::No); }

ENTRY(cuMemcpy3DPeer, Stream &stream, const CUDA_MEMCPY3D_PEER &copy) {
    transfer(stream, boxCopy(copy), Blocking::Yes);
}

ENTRY(cuMemcpy3DPeerAsync, const CUDA_MEMCPY3D_PEER &copy, Stream &stream) {
    rejectIfCapturing(stream);
    transfer(stream, boxCopy(copy), Blocking::No);
}

ENTRY(cuMemsetD8_v2, Stream &stream, CUdeviceptr to, uint8_t value, size_t count) {
    transfer(stream, row(to, value, count), Blocking::Yes);
}

ENTRY(cuMemsetD8Async, CUdeviceptr to, uint8_t value, size_t count, Stream &stream) {
    transfer(stream, row(to, value, count), Blocking::No);
}

ENTRY(cuMemsetD16_v2, Stream &stream, CUdeviceptr to, uint16_t value, size_t count) {
    transfer(stream, row(to, value, count), Blocking::Yes);
}

ENTRY(cuMemsetD16Async, CUdeviceptr to, uint16_t value, size_t count, Stream &stream) {
    transfer(stream, row(to, value, count), Blocking::No);
}

ENTRY(cuMemsetD32_v2, Stream &stream, CUdeviceptr to, uint32_t value, size_t count) {
    transfer(stream, row(to, value, count), Blocking::Yes);
}

ENTRY(cuMemsetD32Async, CUdeviceptr to, uint32_t value, size_t count, Stream &stream) {
    transfer(stream, row(to, value, count), Blocking::No);
}

ENTRY(cuMemsetD2D8_v2, Stream &stream, CUdeviceptr to, size_t pitch, uint8_t value, size_t width, size_t height) {
    transfer(stream, rectangle(to, pitch, value, width, height), Blocking::Yes);
}

ENTRY(cuMemsetD2D8Async, CUdeviceptr to, size_t pitch, uint8_t value, size_t width, size_t height, Stream &stream) {
    transfer(stream, rectangle(to, pitch, value, width, height), Blocking::No);
}

ENTRY(cuMemsetD2D16_v2, Stream &stream, CUdeviceptr to, size_t pitch, uint16_t value, size_t width, size_t height) {
    transfer(stream, rectangle(to, pitch, value, width, height), Blocking::Yes);
}

ENTRY(cuMemsetD2D16Async, CUdeviceptr to, size_t pitch, uint16_t value, size_t width, size_t height, Stream &stream) {
    transfer(stream, rectangle(to, pitch, value, width, height), Blocking::No);
}

ENTRY(cuMemsetD2D32_v2, Stream &stream, CUdeviceptr to, size_t pitch, uint32_t value, size_t width, size_t height) {
    transfer(stream, rectangle(to, pitch, value, width, height), Blocking::Yes);
}

ENTRY(cuMemsetD2D32Async, CUdeviceptr to, size_t pitch, uint32_t value, size_t width, size_t height, Stream &stream) {
    transfer(stream, rectangle(to, pitch, value, width, height), Blocking::No);
}

ENTRY(cuMemcpyBatchAsync, const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes, size_t count,
      const CUmemcpyAttributes *attributes, const size_t *firsts, size_t attributeCount, size_t *failed,
      Stream &stream) {
    Batch batch(stream, count, failed);
    require(to && from && sizes);
    const RunsOf<CUmemcpyAttributes> attributesFor(attributes, firsts, attributeCount, count);
    for (size_t index = 0; index < count; ++index) {
        const CUmemcpyAttributes &own = attributesFor[index];
        batch.add(own.srcAccessOrder, own.flags,
                  [&] { return Copy::linear(anywhere, to[index], anywhere, from[index], sizes[index]); });
    }
    batch.submit();
}

ENTRY(cuMemcpyBatchAsync_v2, const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes, size_t count,
      const CUmemcpyAttributes *attributes, const size_t *firsts, size_t attributeCount, Stream &stream) {
    cuMemcpyBatchAsyncBody(to, from, sizes, count, attributes, firsts, attributeCount, nullptr, stream);
}

ENTRY(cuMemcpy3DBatchAsync, size_t count, const CUDA_MEMCPY3D_BATCH_OP *operations, size_t *failed, uint64_t flags,
      Stream &stream) {
    Batch batch(stream, count, failed);
    require(operations && flags == 0);
    for (const CUDA_MEMCPY3D_BATCH_OP &operation : std::span(operations, count))
        batch.add(operation.srcAccessOrder, operation.flags, [&] { return batchCopy(operation); });
    batch.submit();
}

ENTRY(cuMemcpy3DBatchAsync_v2, size_t count, const CUDA_MEMCPY3D_BATCH_OP *operations, uint64_t flags, Stream &stream) {
    cuMemcpy3DBatchAsyncBody(count, operations, nullptr, flags, stream);
}

} // namespace microcuda::api
