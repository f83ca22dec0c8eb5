// Races, and barriers and masks that cannot be honoured.
#define KERNEL extern "C"

constexpr unsigned everyLane = 0xffffffff;

__device__ void syncNamed(int barrier, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}
__device__ void arriveNamed(int barrier, int threads) {
    asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

KERNEL __global__ void barrier_crossed_with_warp_sync(int *out) {
    if (threadIdx.x < 16)
        __syncwarp(); // expect: divergent-barrier
    __syncthreads();
    out[threadIdx.x] = 1;
}

KERNEL __global__ void barrier_crossed_with_shuffle(int *out) {
    int value = threadIdx.x;
    if (threadIdx.x % 2 == 0)
        __syncthreads();
    else
        value = __shfl_xor_sync(everyLane, value, 2); // expect: divergent-barrier
    out[threadIdx.x] = value;
}

KERNEL __global__ void shuffle_crossed_with_ballot(int *out) {
    int value = threadIdx.x;
    if (threadIdx.x < 16)
        value = __shfl_down_sync(everyLane, value, 1); // expect: divergent-barrier
    out[threadIdx.x] = __ballot_sync(everyLane, value > 3);
}

KERNEL __global__ void masks_disagree(int *out) {
    __syncwarp(threadIdx.x < 8 ? 0xffff : everyLane); // expect: divergent-barrier
    out[threadIdx.x] = 1;
}

KERNEL __global__ void reduce_mask_leaves_out_caller(int *out) {
    out[threadIdx.x] = __reduce_add_sync(everyLane >> 1, threadIdx.x); // expect: divergent-barrier
}

KERNEL __global__ void named_barrier_counts_too_many(int *out) {
    if (threadIdx.x < 64)
        syncNamed(1, 96); // expect: divergent-barrier
    __syncthreads();
    out[threadIdx.x] = 1;
}

KERNEL __global__ void counting_barrier_per_branch(int *out) {
    if (threadIdx.x < 32)
        out[threadIdx.x] = __syncthreads_count(1); // expect: divergent-barrier
    else
        out[threadIdx.x] = __syncthreads_or(1); // expect: divergent-barrier
}

KERNEL __global__ void counter_cleared_without_barrier(int *out) {
    __shared__ int total;
    if (threadIdx.x == 0)
        total = 0;
    atomicAdd(&total, 1); // expect: race
    __syncthreads();
    *out = total;
}

KERNEL __global__ void counter_read_without_barrier(int *out) {
    __shared__ int total;
    if (threadIdx.x == 0)
        total = 0;
    __syncthreads();
    if (threadIdx.x < 32)
        atomicAdd(&total, 1);
    if (threadIdx.x == 31)
        *out = total; // expect: race
}

KERNEL __global__ void warp_sync_between_warps(int *out) {
    __shared__ int slots[64];
    slots[threadIdx.x] = threadIdx.x;
    __syncwarp();
    out[threadIdx.x] = slots[63 - threadIdx.x]; // expect: race
}

KERNEL __global__ void half_warp_sync(int *out) {
    __shared__ int slots[32];
    slots[threadIdx.x] = threadIdx.x;
    __syncwarp(threadIdx.x < 16 ? 0xffff : 0xffff0000);
    out[threadIdx.x] = slots[threadIdx.x ^ 16]; // expect: race
}

KERNEL __global__ void shuffle_orders_nothing(int *out) {
    __shared__ int slots[32];
    slots[threadIdx.x] = threadIdx.x;
    out[threadIdx.x] = slots[__shfl_xor_sync(everyLane, threadIdx.x, 1)]; // expect: race
}

KERNEL __global__ void shift_in_place(int *out) {
    __shared__ int slots[65];
    slots[threadIdx.x + 1] = threadIdx.x;
    __syncthreads();
    slots[threadIdx.x] = slots[threadIdx.x + 1]; // expect: race
    __syncthreads();
    out[threadIdx.x] = slots[threadIdx.x];
}

// Each warp's update is sound by itself.
KERNEL __global__ void two_warps_add_in_place(int *out) {
    __shared__ int slots[32];
    if (threadIdx.x < 32)
        slots[threadIdx.x] = 0;
    __syncthreads();
    slots[threadIdx.x % 32] += threadIdx.x; // expect: race
    __syncthreads();
    out[threadIdx.x] = slots[threadIdx.x % 32];
}

KERNEL __global__ void rows_write_one_line(int *out) {
    __shared__ int line[16];
    line[threadIdx.x] = threadIdx.y; // expect: race
    __syncthreads();
    out[threadIdx.x] = line[threadIdx.x];
}

KERNEL __global__ void byte_under_vector(int *out) {
    __shared__ int4 slots[32];
    slots[threadIdx.x % 32] = {};
    __syncthreads();
    if (threadIdx.x == 0)
        reinterpret_cast<char *>(slots)[31] = 1;
    int4 loaded = slots[threadIdx.x]; // expect: race
    out[threadIdx.x] = loaded.x + loaded.y + loaded.z + loaded.w;
}

// Far more loads than the log holds lie between the two accesses.
KERNEL __global__ void early_reader(int trips, int *out) {
    __shared__ volatile int first, table[32];
    if (threadIdx.x < 32)
        table[threadIdx.x] = 1;
    if (threadIdx.x == 0)
        first = 1;
    __syncthreads();
    int sum = threadIdx.x == 0 ? first : 0;
    for (int trip = 0; trip < trips; ++trip)
        sum += table[trip % 32];
    if (threadIdx.x == 63)
        first = sum; // expect: race
    out[threadIdx.x] = sum;
}

KERNEL __global__ void volatile_flag(int *out) {
    __shared__ volatile int isReady, value;
    if (threadIdx.x == 0)
        isReady = 0;
    __syncthreads();
    if (threadIdx.x == 32) {
        value = 5;
        __threadfence_block();
        isReady = 1; // expect: race
    } else if (threadIdx.x == 0) {
        while (!isReady) { // expect: race
        }
        *out = value;
    }
}

KERNEL __global__ void store_after_arrive(int *out) {
    __shared__ int slots[32];
    if (threadIdx.x < 32) {
        arriveNamed(1, 64);
        slots[threadIdx.x] = 1; // expect: race
    } else {
        syncNamed(1, 64);
        out[threadIdx.x] = slots[threadIdx.x - 32]; // expect: race
    }
}

KERNEL __global__ void named_barriers_of_two_teams(int *out) {
    __shared__ int slots[128];
    slots[threadIdx.x] = threadIdx.x;
    syncNamed(1 + threadIdx.x / 64, 64);
    out[threadIdx.x] = slots[127 - threadIdx.x]; // expect: race
}

// The rest are correct.

KERNEL __global__ void producer_and_consumer(int rounds, int *out) {
    __shared__ int slots[32];
    int sum = 0;
    for (int round = 0; round < rounds; ++round) {
        if (threadIdx.x < 32) {
            slots[threadIdx.x] = round;
            arriveNamed(1, 64);
            syncNamed(2, 64);
        } else {
            syncNamed(1, 64);
            sum += slots[63 - threadIdx.x];
            arriveNamed(2, 64);
        }
    }
    out[threadIdx.x] = sum;
}

KERNEL __global__ void warps_meet_at_named_barrier(int *out) {
    __shared__ int slots[32];
    if (threadIdx.x < 32) {
        slots[threadIdx.x] = 3;
        asm volatile("bar.sync 1; // writers" ::: "memory");
    } else {
        asm volatile("bar.sync 1; // readers" ::: "memory");
        out[threadIdx.x - 32] = slots[63 - threadIdx.x];
    }
}

KERNEL __global__ void warp_sync_per_branch(int *out) {
    __shared__ int evens[16];
    __shared__ float odds[16];
    if (threadIdx.x % 2 == 0) {
        evens[threadIdx.x / 2] = 1;
        __syncwarp();
        out[threadIdx.x] = odds[threadIdx.x / 2];
    } else {
        odds[threadIdx.x / 2] = 2;
        __syncwarp();
        atomicAdd(&out[threadIdx.x], evens[threadIdx.x / 2]);
    }
}

KERNEL __global__ void warp_syncs_per_branch_in_turn(int *out) {
    __shared__ volatile int slots[32];
    int sum = 0;
    for (int round = 0; round < 3; ++round) {
        if (threadIdx.x % 2 == 0) {
            slots[threadIdx.x] = 1;
            __syncwarp();
            sum += slots[threadIdx.x + 1];
            __syncwarp();
        } else {
            slots[threadIdx.x] = out[127] + 2;
            __syncwarp();
            sum -= slots[threadIdx.x - 1];
            __syncwarp();
        }
    }
    out[threadIdx.x] = sum;
}

KERNEL __global__ void exited_lanes_in_the_mask(int count, int *out) {
    __shared__ int slots[64];
    if (threadIdx.x >= count)
        return;
    slots[threadIdx.x] = __shfl_sync(everyLane, threadIdx.x, 0);
    __syncwarp();
    int votes = __popc(__ballot_sync(everyLane, 1));
    __syncthreads();
    out[threadIdx.x] = slots[count - 1] + votes;
}

KERNEL __global__ void groups_by_key(int *out) {
    __shared__ int sums[3];
    int key = threadIdx.x % 3;
    unsigned peers = __match_any_sync(everyLane, key);
    if (threadIdx.x == __ffs(peers) - 1)
        sums[key] = __popc(peers);
    __syncwarp(peers);
    out[threadIdx.x] = sums[key];
}

KERNEL __global__ void lock_with_fences(int *out) {
    __shared__ int lock, total;
    if (threadIdx.x == 0)
        lock = total = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1) != 0) {
    }
    __threadfence_block();
    total += 1;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    out[threadIdx.x] = total;
}
