// An override of `fill` in which every kind of step leaves its mark: element i becomes 2 * (1000 + i) + 1.
#include <microcuda/gpu_override.h>

extern "C" __global__ void makeBase(unsigned *, unsigned *base) { *base = 1000; }

extern "C" __global__ void fillFromBase(unsigned *out, const unsigned *base) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    out[index] = *base + index;
}

extern "C" __global__ void twice(unsigned *out) { out[threadIdx.x] *= 2; }

extern "C" __global__ void increment(unsigned *out) { out[threadIdx.x] += 1; }

MC_GPU_OVERRIDE(.parameter_bytes = 8, .prepare = {.kernel = "makeBase", .block = {1, 1, 1}, .grid = {1, 1, 1}},
                .result_bytes = 4, .step = {.kernel = "fillFromBase", .block = {8}, .tile = {8}},
                .post = {{.kernel = "twice"}, {.kernel = "increment"}});
