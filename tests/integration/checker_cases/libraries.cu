// Cooperative groups, asynchronous copies, mbarriers and matrix instructions.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/atomic>
#include <cuda_awbarrier_primitives.h>
#include <cuda_pipeline_primitives.h>
#include <mma.h>

#define KERNEL extern "C"

namespace cg = cooperative_groups;
using namespace nvcuda::wmma;

__device__ unsigned loadMatrix(const void *row) {
    unsigned pair;
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                 : "=r"(pair)
                 : "r"(unsigned(__cvta_generic_to_shared(row)))
                 : "memory");
    return pair;
}

KERNEL __global__ void copy_reads_past_end(const int4 *in, int *out) {
    __shared__ int4 staged[32];
    __pipeline_memcpy_async(&staged[threadIdx.x], &in[threadIdx.x + 1], 16); // expect: out-of-bounds
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[threadIdx.x] = staged[threadIdx.x].x;
}

KERNEL __global__ void copy_misaligned(const int *in, int *out) {
    __shared__ int4 staged[32];
    const unsigned to = __cvta_generic_to_shared(&staged[threadIdx.x]);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(in + 1)); // expect: misaligned
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[threadIdx.x] = staged[threadIdx.x].x;
}

KERNEL __global__ void copy_without_barrier(const int4 *in, int *out) {
    __shared__ int4 staged[32];
    __pipeline_memcpy_async(&staged[threadIdx.x], &in[threadIdx.x], 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[threadIdx.x] = staged[31 - threadIdx.x].x; // expect: race
}

KERNEL __global__ void matrix_row_misaligned(const int4 *in, int *out) {
    __shared__ int4 rows[32];
    rows[threadIdx.x] = in[threadIdx.x];
    __syncwarp();
    out[threadIdx.x] = loadMatrix(&rows[threadIdx.x % 8].z); // expect: misaligned
}

KERNEL __global__ void matrix_row_past_end(const int4 *in, int *out) {
    __shared__ int4 rows[32], after[32];
    rows[threadIdx.x] = after[threadIdx.x] = in[threadIdx.x];
    __syncwarp();
    out[threadIdx.x] = loadMatrix(&rows[threadIdx.x % 8 + 25]); // expect: out-of-bounds
    out[threadIdx.x] += after[31 - threadIdx.x].x;
}

KERNEL __global__ void fragment_pitch_too_wide(const float *in, float *out) {
    fragment<accumulator, 16, 16, 8, float> tile;
    load_matrix_sync(tile, in, 32, mem_row_major); // expect: out-of-bounds
    store_matrix_sync(out, tile, 16, mem_row_major);
}

KERNEL __global__ void fragment_half_written(const float *in, float *out) {
    __shared__ __align__(32) float staged[256];
    for (int index = threadIdx.x; index < 128; index += 32)
        staged[index] = in[index];
    __syncwarp();
    fragment<accumulator, 16, 16, 16, float> tile;
    load_matrix_sync(tile, staged, 16, mem_row_major); // expect: uninitialised
    store_matrix_sync(out, tile, 16, mem_row_major);
}

KERNEL __global__ void tile_sync_between_tiles(const int *in, int *out) {
    __shared__ int slots[32];
    slots[threadIdx.x] = in[threadIdx.x];
    cg::tiled_partition<8>(cg::this_thread_block()).sync();
    out[threadIdx.x] = slots[threadIdx.x ^ 8]; // expect: race
}

KERNEL __global__ void waits_for_the_wrong_mbarrier(const int *in, int *out) {
    __shared__ __mbarrier_t meetings[2];
    __shared__ int slots[64];
    if (threadIdx.x < 2)
        __mbarrier_init(&meetings[threadIdx.x], 32);
    __syncthreads();
    slots[threadIdx.x] = in[threadIdx.x];
    const __mbarrier_token_t token = __mbarrier_arrive(&meetings[threadIdx.x / 32]);
    while (!__mbarrier_test_wait(&meetings[threadIdx.x / 32], token)) {
    }
    out[threadIdx.x] = slots[63 - threadIdx.x]; // expect: race
}

// The rest are correct.

KERNEL __global__ void mbarrier_phases(const int *in, int *out) {
    __shared__ __mbarrier_t meeting;
    __shared__ int slots[64];
    const auto meet = [&] {
        const __mbarrier_token_t token = __mbarrier_arrive(&meeting);
        while (!__mbarrier_test_wait(&meeting, token)) {
        }
    };
    if (threadIdx.x == 0)
        __mbarrier_init(&meeting, blockDim.x);
    __syncthreads();
    int value = in[threadIdx.x];
    for (int round = 0; round < 3; ++round) {
        slots[threadIdx.x] = value;
        meet();
        value = slots[63 - threadIdx.x];
        meet();
    }
    out[threadIdx.x] = value;
}

// The last copy is cut short, and fills up with zeros.
KERNEL __global__ void copy_with_short_tail(const int *in, int *out) {
    __shared__ int4 staged[32];
    if (threadIdx.x < 31)
        __pipeline_memcpy_async(&staged[threadIdx.x], in + 4 * threadIdx.x, 16);
    else
        __pipeline_memcpy_async(&staged[31], in + 4 * 31, 16, 12);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncwarp();
    out[threadIdx.x] = staged[31 - threadIdx.x].w;
}

// Only the first eight lanes' addresses count.
KERNEL __global__ void matrix_with_idle_addresses(const int4 *in, int *out) {
    __shared__ int4 rows[8];
    if (threadIdx.x < 8)
        rows[threadIdx.x] = in[threadIdx.x];
    __syncwarp();
    out[threadIdx.x] = loadMatrix(&rows[threadIdx.x]);
}

KERNEL __global__ void product_in_place(const int *, int *out) {
    __shared__ __align__(32) half factors[256];
    __shared__ __align__(32) float sums[256];
    for (int index = threadIdx.x; index < 256; index += 32)
        factors[index] = 1, sums[index] = 2;
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> tile;
    load_matrix_sync(left, factors, 16);
    load_matrix_sync(right, factors, 16);
    load_matrix_sync(tile, sums, 16, mem_col_major);
    mma_sync(tile, left, right, tile);
    store_matrix_sync(sums, tile, 16, mem_row_major);
    __syncwarp();
    out[threadIdx.x] = sums[threadIdx.x * 8];
}

// A tile of several warps meets in the shared memory that the device reserves.
KERNEL __global__ void tiles_of_two_warps(const int *in, int *out) {
    __shared__ int slots[128];
    const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    slots[threadIdx.x] = in[threadIdx.x];
    tile.sync();
    out[threadIdx.x] = cg::reduce(tile, slots[threadIdx.x ^ 32], cg::plus<int>());
}

KERNEL __global__ void coalesced_group(const int *in, int *out) {
    __shared__ int base;
    if (in[threadIdx.x] % 2 == 0)
        return;
    const cg::coalesced_group group = cg::coalesced_threads();
    if (group.thread_rank() == 0)
        base = group.size();
    group.sync();
    out[group.thread_rank()] = base;
}

KERNEL __global__ void flag_with_standard_atomics(const int *in, int *out) {
    __shared__ int flag, value;
    const cuda::atomic_ref<int, cuda::thread_scope_block> isReady(flag);
    if (threadIdx.x == 0)
        flag = 0;
    __syncthreads();
    if (threadIdx.x == 63) {
        value = in[9];
        isReady.store(1);
    } else if (threadIdx.x < 32) {
        while (!isReady.load()) {
        }
        out[threadIdx.x] = value;
    }
}

KERNEL __global__ void grid_sync(int *scratch, int *out) {
    const cg::grid_group grid = cg::this_grid();
    scratch[grid.thread_rank()] = grid.thread_rank();
    grid.sync();
    out[grid.thread_rank()] = scratch[grid.size() - 1 - grid.thread_rank()];
}
