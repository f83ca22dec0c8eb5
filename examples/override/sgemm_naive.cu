// A GPU override of the benchmark's sgemm_naive, in which each thread computes 4 x 4 elements of C instead of one.
//
//     nvcc -cubin -arch=sm_90 -std=c++20 -I include sgemm_naive.cu -o native/sgemm_naive.cubin
#include <microcuda/gpu_override.h>

constexpr int side = 16, share = 4, tile = side * share, depth = 32;

// The prepare step. With A transposed, a block reads both of its tiles along rows. It runs again only
// once the program has rewritten A.
extern "C" __global__ void transposeA(int n, const float *a, const float *, float *, float *transposed) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < n && column < n)
        transposed[column * n + row] = a[row * n + column];
}

extern "C" __global__ void multiply(int n, const float *, const float *b, float *c, const float *transposed) {
    __shared__ __align__(16) float left[depth][tile], right[depth][tile];
    const int top = blockIdx.y * tile, first = blockIdx.x * tile, thread = threadIdx.y * side + threadIdx.x;
    float sums[share][share] = {};
    for (int start = 0; start < n; start += depth) {
#pragma unroll
        for (int pass = 0; pass < depth; pass += side * side / tile) {
            const int k = pass + thread / tile, at = thread % tile;
            left[k][at] = start + k < n && top + at < n ? transposed[(start + k) * n + top + at] : 0;
            right[k][at] = start + k < n && first + at < n ? b[(start + k) * n + first + at] : 0;
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < depth; ++k)
            for (int y = 0; y < share; ++y)
                for (int x = 0; x < share; ++x)
                    sums[y][x] += left[k][threadIdx.y * share + y] * right[k][threadIdx.x * share + x];
        __syncthreads();
    }
    for (int y = 0; y < share; ++y)
        for (int x = 0; x < share; ++x)
            if (const int row = top + threadIdx.y * share + y, column = first + threadIdx.x * share + x;
                row < n && column < n)
                c[row * n + column] = sums[y][x];
}

MC_GPU_OVERRIDE(.parameter_bytes = 32, .prepare = {.kernel = "transposeA", .block = {side, side}, .tile = {side, side}},
                .result_bytes = sizeof(float), .result_factors = {1, 1},
                .step = {.kernel = "multiply", .block = {side, side}, .tile = {tile, tile}}, .key = 2,
                .key_bytes = sizeof(float), .key_factors = {1, 1});
