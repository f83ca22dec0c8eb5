// When the primary context starts, its flags, what a reset forgets, and how long a kernel's fault is remembered.
// flags: -lcuda
#include "check.h"
#include <cuda.h>
#include <thread>

__device__ int counter = 10;
__managed__ int calls = 100;

__global__ void bump() { counter++, calls++; }
__global__ void crash() { __trap(); }
void notAKernel() {}

void state(const char *when) {
    unsigned flags;
    int active;
    CUcontext current;
    EXPECT(cuDevicePrimaryCtxGetState(0, &flags, &active) == CUDA_SUCCESS);
    EXPECT(cuCtxGetCurrent(&current) == CUDA_SUCCESS);
    printf("%s: active %d, current %d\n", when, active, current != nullptr);
}

void showFlags() {
    unsigned flags;
    CHECK(cudaGetDeviceFlags(&flags));
    printf("flags %#x\n", flags);
}

void bumpAndShow() {
    int value;
    bump<<<1, 1>>>();
    CHECK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
    printf("counter %d\n", value);
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    int device;
    cudaDeviceProp properties;
    CHECK(cudaGetDevice(&device));
    CHECK(cudaGetDeviceProperties(&properties, 0));
    state("after queries");
    showFlags();
    SHOW(cudaDeviceReset());
    SHOW(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync | cudaDeviceMapHost));
    CHECK(cudaSetDevice(0));
    state("after choosing the device");
    showFlags();
    SHOW(cudaSetDeviceFlags(cudaDeviceScheduleYield));
    showFlags();
    SHOW(cudaSetDeviceFlags(3));
    SHOW(cudaSetDeviceFlags(0x100));
    SHOW(cudaInitDevice(0, 0, 0));
    SHOW(cudaInitDevice(99, 0, 0));
    SHOW(cudaGetDeviceProperties(&properties, 99));
    SHOW(cudaDeviceGetAttribute(&device, cudaDevAttrWarpSize, 99));
    SHOW(cudaDeviceCanAccessPeer(&device, 0, 0));
    SHOW(cudaDeviceEnablePeerAccess(0, 0));
    SHOW(cudaDeviceDisablePeerAccess(0));
    SHOW(cudaDeviceGetP2PAttribute(&device, cudaDevP2PAttrAccessSupported, 0, 0));
    SHOW(cudaDeviceSetLimit(cudaLimit(99), 1));
    SHOW(cudaStreamDestroy(0));
    SHOW(cudaEventDestroy(nullptr));
    SHOW(cudaEventQuery(nullptr));

    cudaFuncAttributes attributes;
    cudaKernel_t kernel;
    cudaFunction_t function;
    SHOW(cudaLaunchKernel((void *)nullptr, 1, 1, nullptr, 0, 0));
    SHOW(cudaFuncGetAttributes(&attributes, (void *)nullptr));
    SHOW(cudaGetKernel(&kernel, (void *)notAKernel));
    SHOW(cudaGetFuncBySymbol(&function, (void *)notAKernel));
    SHOW(cudaFuncSetAttribute(bump, cudaFuncAttribute(0), 1));
    CHECK(cudaGetKernel(&kernel, bump));
    SHOW(cudaFuncGetAttributes(&attributes, (void *)kernel));

    bumpAndShow();
    std::thread([] { state("a new thread"), bumpAndShow(), state("after its work"); }).join();
    printf("calls %d\n", calls);
    SHOW(cudaDeviceReset());
    state("after a reset");
    SHOW(cudaGetLastError());
    SHOW(cudaGetDevice(&device));
    bumpAndShow();
    EXPECT(cuDevicePrimaryCtxReset(0) == CUDA_SUCCESS);
    bumpAndShow();

    SHOW(cudaLaunchKernel((void *)notAKernel, 1, 1, nullptr, 0, 0));
    SHOW(cudaFuncGetAttributes(&attributes, (void *)notAKernel));
    crash<<<1, 1>>>();
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaGetLastError());
    SHOW(cudaGetLastError());
    SHOW(cudaPeekAtLastError());
    SHOW(cudaGetDevice(&device));
    SHOW(cudaSetDevice(0));
    SHOW(cudaFree(nullptr));
    SHOW(cudaGetDeviceCount(&device));
    SHOW(cudaDeviceReset());
    SHOW(cudaGetLastError());
}
