// Between them, these use each part of version 1 of the kernel ABI.
#include <cstdio>

__constant__ unsigned bias = 7;
__device__ unsigned table[4] = {10, 20, 30, 40};
__device__ unsigned *third = &table[2];

// Shared memory, a barrier, module data and a relocation.
extern "C" __global__ void reverse(unsigned *out) {
    __shared__ unsigned staged[1024];
    staged[threadIdx.x] = threadIdx.x + bias + *third;
    __syncthreads();
    out[blockIdx.x * blockDim.x + threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

// Threads that wait for one another, so code that the scheduler steps.
extern "C" __global__ void locked(volatile unsigned *words) {
    while (atomicCAS(const_cast<unsigned *>(words), 0, 1) != 0) {
    }
    words[1] = words[1] + 1;
    __threadfence();
    atomicExch(const_cast<unsigned *>(words), 0);
}

__device__ __noinline__ unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

// A stack, and the driver's services.
extern "C" __global__ void services(unsigned n) {
    unsigned *volatile cell = static_cast<unsigned *>(malloc(sizeof(unsigned)));
    *cell = fibonacci(n);
    printf("fibonacci %u\n", *cell);
    free(cell);
}

extern "C" __global__ void sample(float *out, cudaTextureObject_t texture) {
    out[threadIdx.x] = tex1Dfetch<float>(texture, threadIdx.x);
}

extern "C" __global__ void replaced(unsigned *out) { *out = 1; }
