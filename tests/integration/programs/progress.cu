// Kernels whose threads wait for one another. test_progress.py says what each must give.
#include <cooperative_groups.h>
#include <cstdio>

#define KERNEL extern "C" __global__ void

// `out` counts how often each of three places is reached.
KERNEL guarded_barriers(unsigned *out, int outer, int inner, int first, int second) {
    unsigned *own = out + 3 * threadIdx.x;
    for (int i = 0; i < outer; i++) {
        for (int j = 0; j < inner; j++) {
            own[0]++;
            if (first)
                __syncthreads();
            own[1]++;
            if (second)
                __syncthreads();
        }
        own[2]++;
    }
}

// Each thread's inner loop has a length of its own, and the sums rotate through the block at every barrier.
KERNEL uneven_trips(unsigned *out) {
    __shared__ unsigned sums[96];
    unsigned sum = 0;
    for (unsigned i = 0; i < 3 * (1 + threadIdx.x % 5); i++) {
        sum += threadIdx.x + i;
        if ((i + 1) % (1 + threadIdx.x % 5) == 0) {
            sums[threadIdx.x] = sum;
            asm volatile("barrier.sync 0;" ::: "memory");
            sum = sums[(threadIdx.x + 1) % blockDim.x];
            asm volatile("barrier.sync 0;" ::: "memory");
        }
    }
    out[threadIdx.x] = sum;
}

KERNEL exits_near_barriers(unsigned *out, unsigned count, unsigned never) {
    __shared__ unsigned values[128];
    if (threadIdx.x >= count)
        return;
    if (threadIdx.x == never)
        __trap();
    while (threadIdx.x + 1 == never)
        __nanosleep(1);
    values[threadIdx.x] = threadIdx.x % 36;
    __syncthreads();
    out[threadIdx.x] = values[count - 1 - threadIdx.x] + (threadIdx.x % 36 == 0 ? 100 : 0);
}

KERNEL one_thread_prints() {
    __syncthreads();
    if (threadIdx.x == 0)
        printf("block %d\n", blockIdx.x);
}

KERNEL shuffles(unsigned *out, const unsigned *in) {
    unsigned value = in[threadIdx.x];
    out[threadIdx.x] = __shfl_down_sync(~0u, value, 16);
    unsigned only_in_first;
    if (threadIdx.x % 32 == 0)
        only_in_first = in[threadIdx.x + 1];
    out[blockDim.x + threadIdx.x] = __shfl_sync(~0u, only_in_first, 0);
}

KERNEL lock_in_warp(unsigned *lock, unsigned *total) {
    while (atomicCAS(lock, 0, 1) != 0) {
    }
    __threadfence();
    *(volatile unsigned *)total += threadIdx.x;
    __threadfence();
    atomicExch(lock, 0);
    // Lanes get here one by one, and must wait for one another.
    const unsigned present = __ballot_sync(~0u, true);
    atomicAdd(total + 1, __popc(present));
}

KERNEL retries_between_barriers(unsigned *out) {
    __shared__ unsigned value;
    if (threadIdx.x == 0)
        value = 0;
    for (int round = 0; round < 4; round++) {
        __syncthreads();
        unsigned old = value, expected;
        do {
            expected = old;
            old = atomicCAS(&value, expected, expected + threadIdx.x);
        } while (old != expected);
        __syncthreads();
        out[round] = value;
    }
}

// The first warp waits for the last, which on one worker has not run yet.
KERNEL warp_polls_warp(unsigned *out) {
    __shared__ volatile unsigned turn;
    if (threadIdx.x == 0)
        turn = blockDim.x / 32 - 1;
    __syncthreads();
    while (turn != threadIdx.x / 32) {
    }
    __syncwarp();
    if (threadIdx.x % 32 == 0) {
        *out = *out * 10 + threadIdx.x / 32;
        __threadfence_block();
        turn = turn - 1;
    }
}

KERNEL block_polls_block(volatile unsigned *sums) {
    if (threadIdx.x != 5)
        return;
    unsigned before = 0;
    while (blockIdx.x > 0 && (before = sums[blockIdx.x - 1]) == 0) {
    }
    sums[blockIdx.x] = before + blockIdx.x + 1;
}

KERNEL grid_rotates(unsigned *values, int rounds) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    for (int round = 0; round < rounds; round++) {
        unsigned next = values[(grid.thread_rank() + blockDim.x) % grid.size()];
        grid.sync();
        values[grid.thread_rank()] = next;
        grid.sync();
    }
}

KERNEL big_frames(unsigned *out, unsigned step) {
    unsigned own[4096];
    for (unsigned i = 0; i < 4096; i++)
        own[i * step % 4096] = threadIdx.x + i;
    __syncthreads();
    out[threadIdx.x] = own[threadIdx.x * step % 4096];
}

// Each of two warps waits for the other at a barrier of its own.
KERNEL mismatched_waits() { asm volatile("barrier.sync %0, 64;" ::"r"(threadIdx.x / 32)); }
