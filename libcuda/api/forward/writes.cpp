// Every call that writes or frees memory, so that prepared results that depend on it are forgotten. That happens once
// the call is made, since a launch on another thread may prepare from the old bytes until then.
#include "libcuda/api/forward/hook.h"
#include "libcuda/nvidia/prepared_results.h"

namespace microcuda::api::forward {
namespace {

void forget(CUdeviceptr start, size_t bytes) { nvidia::forgetPrepared(start, bytes); }
void forget(const void *start, size_t bytes) { forget(addressOf(start), bytes); }

// A box counts as all of its rows or slices.
template <class Box>
void forgetBox(const Box &box) {
    if (box.dstMemoryType == CU_MEMORYTYPE_ARRAY)
        return;
    size_t rows = box.dstY + box.Height;
    if constexpr (requires { box.Depth; })
        rows += (box.dstZ + box.Depth - 1) * std::max(box.dstHeight, rows);
    forget(box.dstMemoryType == CU_MEMORYTYPE_HOST ? addressOf(box.dstHost) : box.dstDevice,
           rows * std::max(box.dstPitch, box.dstXInBytes + box.WidthInBytes));
}

// The hook that makes the call and, if it succeeds, passes its arguments to `noteWritten`.
template <auto noteWritten>
constexpr auto writing = [](const EntryPoint &entry, auto... arguments) {
    const CUresult result = proceed(entry, arguments...);
    if (result == CUDA_SUCCESS && nvidia::keepsPreparedResults())
        noteWritten(arguments...);
    return result;
};

// The destination comes first in all of these.
template <size_t sizeIndex>
constexpr auto copy = writing<[](auto... all) {
    const std::tuple arguments(all...);
    forget(std::get<0>(arguments), std::get<sizeIndex>(arguments));
}>;
constexpr auto copyBox = writing<[](const auto *box, auto...) { forgetBox(*box); }>;
constexpr auto copyBatch =
    writing<[](const CUdeviceptr *to, auto /*from*/, const size_t *sizes, size_t count, auto...) {
        for (size_t index = 0; index < count; ++index)
            forget(to[index], sizes[index]);
    }>;
constexpr auto fill =
    writing<[](CUdeviceptr to, auto value, size_t count, auto...) { forget(to, count * sizeof value); }>;
constexpr auto fillRows = writing<[](CUdeviceptr to, size_t pitch, auto value, size_t width, size_t height, auto...) {
    forget(to, height * std::max(pitch, width * sizeof value));
}>;
constexpr auto writeValue = writing<[](CUstream, CUdeviceptr to, auto value, unsigned) { forget(to, sizeof value); }>;
constexpr auto writeValues =
    writing<[](CUstream, unsigned count, const CUstreamBatchMemOpParams *operations, unsigned) {
        for (const CUstreamBatchMemOpParams &operation : std::span(operations, count))
            if (operation.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 ||
                operation.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64)
                forget(operation.writeValue.address, sizeof(uint64_t));
    }>;

// For calls whose destinations we cannot, or do not, work out.
constexpr auto writeAnywhere = writing<[](auto...) { forget(nullptr, SIZE_MAX); }>;

constexpr auto freeBuffer = [](const EntryPoint &entry, auto start, auto... rest) {
    size_t bytes = 0;
    if (start && nvidia::keepsPreparedResults())
        VENDOR(cuPointerGetAttribute)(&bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE, std::bit_cast<CUdeviceptr>(start));
    const CUresult result = proceed(entry, start, rest...);
    if (bytes != 0)
        forget(start, bytes);
    return result;
};

constexpr auto endContext = [](const EntryPoint &entry, auto context) {
    nvidia::releasePrepared();
    return proceed(entry, context);
};

} // namespace

void addWriteHooks(Hooks &hooks) {
    HOOK(cuMemcpy, copy<2>);
    HOOK(cuMemcpyAsync, copy<2>);
    HOOK(cuMemcpyHtoD_v2, copy<2>);
    HOOK(cuMemcpyHtoDAsync_v2, copy<2>);
    HOOK(cuMemcpyDtoH_v2, copy<2>);
    HOOK(cuMemcpyDtoHAsync_v2, copy<2>);
    HOOK(cuMemcpyDtoD_v2, copy<2>);
    HOOK(cuMemcpyDtoDAsync_v2, copy<2>);
    HOOK(cuMemcpyAtoD_v2, copy<3>);
    HOOK(cuMemcpyAtoH_v2, copy<3>);
    HOOK(cuMemcpyAtoHAsync_v2, copy<3>);
    HOOK(cuMemcpyPeer, copy<4>);
    HOOK(cuMemcpyPeerAsync, copy<4>);
    HOOK(cuMemcpy2D_v2, copyBox);
    HOOK(cuMemcpy2DUnaligned_v2, copyBox);
    HOOK(cuMemcpy2DAsync_v2, copyBox);
    HOOK(cuMemcpy3D_v2, copyBox);
    HOOK(cuMemcpy3DAsync_v2, copyBox);
    HOOK(cuMemcpy3DPeer, copyBox);
    HOOK(cuMemcpy3DPeerAsync, copyBox);
    HOOK(cuMemcpyBatchAsync, copyBatch);
    HOOK(cuMemcpyBatchAsync_v2, copyBatch);
    HOOK(cuMemsetD8_v2, fill);
    HOOK(cuMemsetD8Async, fill);
    HOOK(cuMemsetD16_v2, fill);
    HOOK(cuMemsetD16Async, fill);
    HOOK(cuMemsetD32_v2, fill);
    HOOK(cuMemsetD32Async, fill);
    HOOK(cuMemsetD2D8_v2, fillRows);
    HOOK(cuMemsetD2D8Async, fillRows);
    HOOK(cuMemsetD2D16_v2, fillRows);
    HOOK(cuMemsetD2D16Async, fillRows);
    HOOK(cuMemsetD2D32_v2, fillRows);
    HOOK(cuMemsetD2D32Async, fillRows);
    HOOK(cuStreamWriteValue32, writeValue);
    HOOK(cuStreamWriteValue64, writeValue);
    HOOK(cuStreamBatchMemOp, writeValues);
    HOOK(cuMemcpy3DBatchAsync, writeAnywhere);
    HOOK(cuMemcpy3DBatchAsync_v2, writeAnywhere);
    HOOK(cuMemBatchDecompressAsync, writeAnywhere);
    HOOK(cuGraphLaunch, writeAnywhere);
    HOOK(cuMemUnmap, copy<1>);
    HOOK(cuMemFree_v2, freeBuffer);
    HOOK(cuMemFreeAsync, freeBuffer);
    HOOK(cuMemFreeHost, freeBuffer);
    HOOK(cuMemHostUnregister, freeBuffer);
    HOOK(cuCtxDestroy, endContext);
    HOOK(cuCtxDetach, endContext);
    HOOK(cuGreenCtxDestroy, endContext);
    HOOK(cuDevicePrimaryCtxRelease, endContext);
    HOOK(cuDevicePrimaryCtxReset, endContext);
}

} // namespace microcuda::api::forward
