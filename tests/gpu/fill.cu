// An override of `fill` in which every kind of step leaves its mark. The first word is the key, and element i after it
// becomes 2 * (1000 + key + i) + 1.
#include <microcuda/gpu_override.h>

extern "C" __global__ void makeBase(unsigned *data, unsigned *base) { *base = 1000 + data[0]; }

extern "C" __global__ void fillFromBase(unsigned *data, const unsigned *base) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    data[1 + index] = *base + index;
}

extern "C" __global__ void twice(unsigned *data) { data[1 + threadIdx.x] *= 2; }

extern "C" __global__ void increment(unsigned *data) { data[1 + threadIdx.x] += 1; }

MC_GPU_OVERRIDE(.parameter_bytes = 8, .prepare = {.kernel = "makeBase", .block = {1, 1, 1}, .grid = {1, 1, 1}},
                .result_bytes = 4, .step = {.kernel = "fillFromBase", .block = {8}, .tile = {8}},
                .post = {{.kernel = "twice"}, {.kernel = "increment"}}, .key = 1, .key_bytes = 4);
