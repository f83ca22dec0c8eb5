// What calls answer once a kernel has trapped, and after a reset.
#include "check.h"

__device__ int symbol;
__global__ void stop() { __trap(); }
__global__ void nothing() {}

void tryCalls() {
    void *pointer;
    int number;
    size_t size;
    cudaStream_t stream;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaDeviceProp properties;
    cudaFuncAttributes attributes;
    cudaPointerAttributes kind;
    SHOW(cudaPeekAtLastError());
    SHOW(cudaGetLastError());
    SHOW(cudaGetLastError());
    SHOW(cudaGetDevice(&number));
    SHOW(cudaGetDeviceCount(&number));
    SHOW(cudaGetDeviceProperties(&properties, 0));
    SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 0));
    SHOW(cudaSetDevice(0));
    SHOW(cudaMalloc(&pointer, 4));
    SHOW(cudaMallocHost(&pointer, 4));
    SHOW(cudaFree(nullptr));
    SHOW(cudaMemGetInfo(&size, &size));
    SHOW(cudaPointerGetAttributes(&kind, &number));
    SHOW(cudaMemcpyFromSymbol(&number, symbol, 4));
    SHOW(cudaStreamCreate(&stream));
    SHOW(cudaEventCreate(&event));
    SHOW(cudaGraphCreate(&graph, 0));
    SHOW(cudaFuncGetAttributes(&attributes, nothing));
    SHOW(cudaStreamQuery(0));
    nothing<<<1, 1>>>();
    SHOW(cudaGetLastError());
    SHOW(cudaDeviceSynchronize());
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    stop<<<1, 1>>>();
    SHOW(cudaDeviceSynchronize());
    tryCalls();
    SHOW(cudaDeviceReset());
    tryCalls();
}
