// Copies and fills. Each body serves the blocking call and its asynchronous twin, on either default stream.
#include "libcudart/channel_format.h"
#include "libcudart/context.h"
#include "libcudart/copy_description.h"
#include "libcudart/entry_points.h"
#include "libcudart/forward.h"

#include <algorithm>

// cuda.h declares these only in place of the legacy forms, and both are needed here.
extern "C" {
decltype(cuMemcpy) cuMemcpy_ptds;
decltype(cuMemcpyHtoD) cuMemcpyHtoD_v2_ptds;
decltype(cuMemcpyDtoH) cuMemcpyDtoH_v2_ptds;
decltype(cuMemcpyDtoD) cuMemcpyDtoD_v2_ptds;
decltype(cuMemcpyPeer) cuMemcpyPeer_ptds;
decltype(cuMemcpy3D) cuMemcpy3D_v2_ptds;
decltype(cuMemcpy3DPeer) cuMemcpy3DPeer_ptds;
decltype(cuMemsetD8) cuMemsetD8_v2_ptds;
decltype(cuMemsetD2D8) cuMemsetD2D8_v2_ptds;
}

namespace microcuda::runtime {
namespace {

void submit(Ordering ordering, auto legacy, auto perThread, auto async, auto... arguments) {
    check(ordering.isAsync ? forward(async, arguments..., ordering.stream)
                           : forward(ordering.stream ? perThread : legacy, arguments...));
}

void copyLinear(Ordering ordering, const LinearCopy &copy) {
    if (copy.size == 0)
        return;
    const auto with = [&](auto... functions) { submit(ordering, functions..., copy.to, copy.from, copy.size); };
    switch (copy.kind) {
    case cudaMemcpyHostToDevice:
        return with(cuMemcpyHtoD, cuMemcpyHtoD_v2_ptds, cuMemcpyHtoDAsync);
    case cudaMemcpyDeviceToHost:
        return with(cuMemcpyDtoH, cuMemcpyDtoH_v2_ptds, cuMemcpyDtoHAsync);
    case cudaMemcpyDeviceToDevice:
        return with(cuMemcpyDtoD, cuMemcpyDtoD_v2_ptds, cuMemcpyDtoDAsync);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return with(cuMemcpy, cuMemcpy_ptds, cuMemcpyAsync);
    }
    throw Failure(cudaErrorInvalidMemcpyDirection);
}

void submit(Ordering ordering, const CUDA_MEMCPY3D &copy) {
    submit(ordering, cuMemcpy3D, cuMemcpy3D_v2_ptds, cuMemcpy3DAsync, &copy);
}

bool isEmpty(cudaExtent extent) { return extent.width == 0 || extent.height == 0 || extent.depth == 0; }

void copyRectangle(Ordering ordering, const CopyEnd &to, const CopyEnd &from, size_t width, size_t height,
                   cudaMemcpyKind kind) {
    if (width && height)
        submit(ordering, describeCopy(to, from, {width, height, 1}, kind));
}

// Walks an array as one run of bytes, row after row, or walks linear memory.
class ByteCursor {
public:
    explicit ByteCursor(const CopyEnd &start) : end(start) {
        if (end.array) {
            rowSize = describe(toDriver(end.array)).Width * elementSize(toDriver(end.array));
            require(end.position.x < rowSize);
        }
    }

    [[nodiscard]] const CopyEnd &here() const { return end; }
    [[nodiscard]] size_t restOfRow() const { return end.array ? rowSize - end.position.x : SIZE_MAX; }

    void advance(size_t size) {
        if (!end.array)
            end.memory.ptr = static_cast<char *>(end.memory.ptr) + size;
        else if (size == restOfRow())
            end.position = {0, end.position.y + 1, 0};
        else
            end.position.x += size;
    }

private:
    CopyEnd end;
    size_t rowSize = 0;
};

void copyWrappingRows(Ordering ordering, const CopyEnd &destination, const CopyEnd &source, size_t size,
                      cudaMemcpyKind kind) {
    ByteCursor to(destination);
    ByteCursor from(source);
    while (size) {
        const size_t run = std::min({size, to.restOfRow(), from.restOfRow()});
        copyRectangle(ordering, to.here(), from.here(), run, 1, kind);
        to.advance(run);
        from.advance(run);
        size -= run;
    }
}

void fillRectangle(Ordering ordering, void *start, size_t pitch, int value, size_t width, size_t height) {
    if (width && height)
        submit(ordering, cuMemsetD2D8, cuMemsetD2D8_v2_ptds, cuMemsetD2D8Async, start, pitch, value, width, height);
}

} // namespace

void cudaMemcpy(Ordering ordering, void *dst, const void *src, size_t count, cudaMemcpyKind kind) {
    copyLinear(ordering, {dst, src, count, kind});
}

void cudaMemcpyToSymbol(Ordering ordering, const void *symbol, const void *src, size_t count, size_t offset,
                        cudaMemcpyKind kind) {
    if (count)
        copyLinear(ordering, LinearCopy::toSymbol(symbol, src, count, offset, kind));
}

void cudaMemcpyFromSymbol(Ordering ordering, void *dst, const void *symbol, size_t count, size_t offset,
                          cudaMemcpyKind kind) {
    if (count)
        copyLinear(ordering, LinearCopy::fromSymbol(dst, symbol, count, offset, kind));
}

void cudaMemcpyPeer(Ordering ordering, void *dst, int dstDevice, const void *src, int srcDevice, size_t count) {
    CUcontext to = primaryContext(dstDevice), from = primaryContext(srcDevice);
    if (count)
        submit(ordering, cuMemcpyPeer, cuMemcpyPeer_ptds, cuMemcpyPeerAsync, dst, to, src, from, count);
}

void cudaMemcpy2D(Ordering ordering, void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                  size_t height, cudaMemcpyKind kind) {
    copyRectangle(ordering, CopyEnd::pitched(dst, dpitch), CopyEnd::pitched(src, spitch), width, height, kind);
}

void cudaMemcpy2DToArray(Ordering ordering, cudaArray_t dst, size_t x, size_t y, const void *src, size_t spitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
    copyRectangle(ordering, CopyEnd::inArray(dst, x, y), CopyEnd::pitched(src, spitch), width, height, kind);
}

void cudaMemcpy2DFromArray(Ordering ordering, void *dst, size_t dpitch, cudaArray_const_t src, size_t x, size_t y,
                           size_t width, size_t height, cudaMemcpyKind kind) {
    copyRectangle(ordering, CopyEnd::pitched(dst, dpitch), CopyEnd::inArray(src, x, y), width, height, kind);
}

void cudaMemcpy2DArrayToArray(Ordering ordering, cudaArray_t dst, size_t dstX, size_t dstY, cudaArray_const_t src,
                              size_t srcX, size_t srcY, size_t width, size_t height, cudaMemcpyKind kind) {
    copyRectangle(ordering, CopyEnd::inArray(dst, dstX, dstY), CopyEnd::inArray(src, srcX, srcY), width, height, kind);
}

void cudaMemcpyToArray(Ordering ordering, cudaArray_t dst, size_t x, size_t y, const void *src, size_t count,
                       cudaMemcpyKind kind) {
    copyWrappingRows(ordering, CopyEnd::inArray(dst, x, y), CopyEnd::pitched(src, 0), count, kind);
}

void cudaMemcpyFromArray(Ordering ordering, void *dst, cudaArray_const_t src, size_t x, size_t y, size_t count,
                         cudaMemcpyKind kind) {
    copyWrappingRows(ordering, CopyEnd::pitched(dst, 0), CopyEnd::inArray(src, x, y), count, kind);
}

void cudaMemcpyArrayToArray(Ordering ordering, cudaArray_t dst, size_t dstX, size_t dstY, cudaArray_const_t src,
                            size_t srcX, size_t srcY, size_t count, cudaMemcpyKind kind) {
    copyWrappingRows(ordering, CopyEnd::inArray(dst, dstX, dstY), CopyEnd::inArray(src, srcX, srcY), count, kind);
}

void cudaMemcpy3D(Ordering ordering, const cudaMemcpy3DParms *copy) {
    if (!isEmpty(required(copy).extent))
        submit(ordering, describeCopy(*copy));
}

void cudaMemcpy3DPeer(Ordering ordering, const cudaMemcpy3DPeerParms *copy) {
    CUcontext to = primaryContext(required(copy).dstDevice), from = primaryContext(copy->srcDevice);
    if (isEmpty(copy->extent))
        return;
    // The two structures differ only in that this one has the contexts in the other's reserved fields.
    auto peer = std::bit_cast<CUDA_MEMCPY3D_PEER>(
        describeCopy(cudaMemcpy3DParms{copy->srcArray, copy->srcPos, copy->srcPtr, copy->dstArray, copy->dstPos,
                                       copy->dstPtr, copy->extent, cudaMemcpyDeviceToDevice}));
    peer.dstContext = to;
    peer.srcContext = from;
    submit(ordering, cuMemcpy3DPeer, cuMemcpy3DPeer_ptds, cuMemcpy3DPeerAsync, &peer);
}

void cudaMemset(Ordering ordering, void *devPtr, int value, size_t count) {
    if (count)
        submit(ordering, cuMemsetD8, cuMemsetD8_v2_ptds, cuMemsetD8Async, devPtr, value, count);
}

void cudaMemset2D(Ordering ordering, void *devPtr, size_t pitch, int value, size_t width, size_t height) {
    fillRectangle(ordering, devPtr, pitch, value, width, height);
}

void cudaMemset3D(Ordering ordering, cudaPitchedPtr memory, int value, cudaExtent extent) {
    require(extent.height <= memory.ysize || extent.depth <= 1);
    // Slices that are filled to their full height form one rectangle.
    if (extent.height == memory.ysize)
        extent = {extent.width, extent.height * extent.depth, 1};
    for (size_t slice = 0; slice < extent.depth; ++slice)
        fillRectangle(ordering, static_cast<char *>(memory.ptr) + (slice * memory.pitch * memory.ysize), memory.pitch,
                      value, extent.width, extent.height);
}

} // namespace microcuda::runtime
