// Which successful calls leave an earlier error in place, and which failures become the last error.
#include "check.h"

__global__ void idle() {}

#define KEEPS(...) (cudaSetDevice(-1), CHECK(__VA_ARGS__), printf("after %s: %s\n", #__VA_ARGS__, last()))
#define RECORDS(...) (SHOW(__VA_ARGS__), printf("  last: %s\n", last()))

const char *last() { return cudaGetErrorName(cudaGetLastError()); }

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    int value, other;
    size_t size, offset;
    const char *name;
    void *pointer;
    cudaFuncAttributes attributes;
    cudaKernel_t kernel;
    cudaFunction_t function;
    cudaStream_t stream;
    cudaEvent_t event;
    cudaGraph_t graph;
    KEEPS(cudaFree(nullptr));
    KEEPS(cudaFuncSetAttribute(idle, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024));
    KEEPS(cudaFuncSetAttribute(idle, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
    KEEPS(cudaFuncSetCacheConfig(idle, cudaFuncCachePreferShared));
    KEEPS(cudaFuncGetAttributes(&attributes, idle));
    KEEPS(cudaFuncGetName(&name, (const void *)idle));
    KEEPS(cudaGetKernel(&kernel, idle));
    KEEPS(cudaGetFuncBySymbol(&function, (const void *)idle));
    KEEPS(cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 2048, 0));
    KEEPS(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, idle, 32, 0));
    KEEPS(cudaOccupancyAvailableDynamicSMemPerBlock(&size, idle, 1, 32));
    KEEPS(cudaOccupancyMaxPotentialBlockSize(&value, &other, idle));
    KEEPS(cudaGetDevice(&value));
    KEEPS(cudaSetDevice(0));
    KEEPS(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 0));
    KEEPS(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
    KEEPS(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
    KEEPS(cudaLaunchKernel((const void *)idle, 1, 1, nullptr, 0, 0));
    KEEPS(cudaMalloc(&pointer, 16));
    KEEPS(cudaMemset(pointer, 0, 16));
    KEEPS(cudaStreamCreate(&stream));
    KEEPS(cudaStreamQuery(stream));
    KEEPS(cudaEventCreate(&event));
    KEEPS(cudaEventQuery(event));
    KEEPS(cudaGraphCreate(&graph, 0));

    RECORDS(cudaFuncSetAttribute(idle, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    RECORDS(cudaFuncSetAttribute(idle, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    RECORDS(cudaFuncSetAttribute(idle, cudaFuncAttribute(0), 1));
    RECORDS(cudaFuncSetCacheConfig(idle, cudaFuncCache(9)));
    RECORDS(cudaFuncGetParamInfo((const void *)idle, 0, &offset, &size));
    RECORDS(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, idle, 0, 0));
    RECORDS(cudaStreamCreateWithFlags(&stream, 99));
    RECORDS(cudaEventCreateWithFlags(&event, 99));
    RECORDS(cudaEventElapsedTime((float *)&value, event, event));
    RECORDS(cudaStreamEndCapture(stream, &graph));
    RECORDS(cudaGetDeviceCount(nullptr));
    RECORDS(cudaDriverGetVersion(nullptr));
}
