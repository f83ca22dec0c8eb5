// Empty requests, wrong directions and short pitches, for each family of allocations, copies and fills.
#include "check.h"

__device__ int table[4] = {1, 2, 3, 4};
__managed__ int shared[4] = {5, 6, 7, 8};

void describe(const char *what, const void *pointer) {
    cudaPointerAttributes is;
    CHECK(cudaPointerGetAttributes(&is, pointer));
    printf("%s: type %d, device %d, host pointer %d\n", what, is.type, is.device, is.hostPointer == pointer);
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    char host[4096] = {}, other[4096] = {};
    describe("before any context", host);
    void *pointer = host;
    size_t pitch = 1, size;
    SHOW(cudaMalloc(&pointer, 0));
    printf("null %d\n", !pointer), pointer = host;
    SHOW(cudaMallocHost(&pointer, 0));
    printf("null %d\n", !pointer), pointer = host;
    SHOW(cudaMallocManaged(&pointer, 0));
    printf("null %d\n", !pointer), pointer = host;
    SHOW(cudaMallocAsync(&pointer, 0, 0));
    printf("null %d\n", !pointer), pointer = host;
    SHOW(cudaMallocPitch(&pointer, &pitch, 0, 4));
    printf("null %d, pitch %zu\n", !pointer, pitch), pointer = host;
    SHOW(cudaMalloc(&pointer, size_t(1) << 60));
    printf("null %d\n", !pointer);
    SHOW(cudaMallocManaged(&pointer, 16, 0));
    SHOW(cudaHostAlloc(&pointer, 16, 0x100));
    SHOW(cudaFreeHost(nullptr));
    SHOW(cudaFreeAsync(nullptr, 0));
    SHOW(cudaFreeArray(nullptr));
    SHOW(cudaFreeMipmappedArray(nullptr));
    SHOW(cudaHostRegister(host, 0, 0));
    SHOW(cudaHostGetDevicePointer(&pointer, nullptr, 0));
    SHOW(cudaMemGetInfo(&size, nullptr));

    char *device, *pinned, *managed;
    CHECK(cudaMalloc(&device, 4096));
    CHECK(cudaMallocHost(&pinned, 4096));
    CHECK(cudaMallocManaged(&managed, 4096));
    describe("null", nullptr);
    describe("pageable", host);
    describe("device", device + 1);
    describe("pinned", pinned + 1);
    describe("managed", managed + 1);
    describe("managed variable", shared);
    unsigned flags;
    CHECK(cudaHostGetFlags(&flags, pinned));
    printf("pinned flags %u\n", flags);
    SHOW(cudaFree(pinned));
    SHOW(cudaFree(device + 16));

    SHOW(cudaMemcpy(other, host, 16, cudaMemcpyHostToHost));
    SHOW(cudaMemcpyAsync(other, host, 16, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy(other, host, 16, cudaMemcpyDefault));
    SHOW(cudaMemcpy(host, device, 16, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, host, 16, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(device, host, 16, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(device, device + 64, 16, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(pinned, device, 16, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(managed, host, 16, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy(device + 4090, host, 16, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, host, 0, cudaMemcpyKind(17)));
    SHOW(cudaMemcpyPeer(device, 0, device + 64, 0, 16));
    SHOW(cudaMemcpyPeer(device, 99, device + 64, 0, 16));
    SHOW(cudaMemcpy2D(device, 8, host, 16, 16, 1, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2D(device, 8, host, 16, 16, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2D(device + 1, 17, device + 999, 19, 15, 3, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy2D(other, 17, host, 19, 15, 3, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy2D(other, 17, device, 19, 15, 3, cudaMemcpyDefault));
    SHOW(cudaMemcpy2D(nullptr, 16, nullptr, 16, 0, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2D(nullptr, 16, host, 16, 16, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2D(device, 16, host, 16, 16, 2, cudaMemcpyKind(17)));
    SHOW(cudaMemset(nullptr, 0, 0));
    SHOW(cudaMemset(pinned, 1, 16));
    SHOW(cudaMemset(device, 1, 4097));
    SHOW(cudaMemset2D(device, 8, 1, 16, 2));
    SHOW(cudaMemset2D(device, 8, 1, 16, 1));
    SHOW(cudaMemset2D(nullptr, 8, 1, 0, 2));

    const cudaPitchedPtr volume = make_cudaPitchedPtr(device, 16, 16, 4);
    CHECK(cudaMemset(device, 0, 4096));
    SHOW(cudaMemset3D(volume, 0x107, make_cudaExtent(5, 3, 2)));
    SHOW(cudaMemset3D(volume, 9, make_cudaExtent(2, 4, 3)));
    printf("volume %08x\n", digest(download(device, 256)));
    SHOW(cudaMemset3D(volume, 1, make_cudaExtent(5, 5, 2)));
    SHOW(cudaMemset3D(volume, 1, make_cudaExtent(17, 4, 2)));
    cudaMemcpy3DParms copy = {};
    SHOW(cudaMemcpy3D(&copy));
    SHOW(cudaMemcpy3D(nullptr));
    copy.srcPtr = volume, copy.dstPtr = make_cudaPitchedPtr(host, 16, 16, 4), copy.kind = cudaMemcpyDeviceToHost;
    for (cudaExtent extent : {cudaExtent{16, 4, 2}, {17, 4, 2}, {16, 5, 2}, {16, 5, 1}, {17, 1, 1}, {16, 4, 0}}) {
        copy.extent = extent;
        printf("%zux%zux%zu: %s\n", extent.width, extent.height, extent.depth, cudaGetErrorName(cudaMemcpy3D(&copy)));
    }

    SHOW(cudaMemcpyToSymbol(table, host, 0, 99));
    SHOW(cudaMemcpyToSymbol(host, host, 0));
    SHOW(cudaMemcpyToSymbol(table, host, 4, 0, cudaMemcpyHostToHost));
    SHOW(cudaMemcpyToSymbol(table, host, 4, size_t(-2)));
    SHOW(cudaMemcpyFromSymbol(host, table, 4, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpyFromSymbol(host, shared, 4, 4, cudaMemcpyDefault));
    SHOW(cudaGetSymbolSize(&size, shared));
    printf("managed variable: %d, %zu bytes\n", host[0], size);
    SHOW(cudaGetSymbolAddress(&pointer, (const void *)nullptr));
    SHOW(cudaGetSymbolAddress(&pointer, (const void *)(table + 1)));
}
