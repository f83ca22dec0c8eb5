// flags: -std=c++17 -diag-suppress 20054
// Cooperative groups' partitions and collectives, and libcu++'s barriers, pipelines, semaphores and atomics.
#include "check.h"

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/latch>
#include <cuda/pipeline>
#include <cuda/semaphore>
#include <thread>

namespace cg = cooperative_groups;

__global__ void partitions(const int *in, int *out) {
    const cg::thread_block block = cg::this_thread_block();
    const auto warp = cg::tiled_partition<32>(block);
    const auto wide = cg::tiled_partition<64>(block);
    const int value = in[threadIdx.x];
    const auto labelled = cg::labeled_partition(warp, value % 5);
    const auto half = cg::binary_partition(warp, value & 1);
    int *mine = out + 6 * threadIdx.x;
    mine[0] = cg::reduce(labelled, value, cg::greater<int>()) + labelled.thread_rank();
    mine[1] = cg::exclusive_scan(half, value);
    mine[2] = cg::reduce(wide, value, cg::bit_xor<int>()) + wide.shfl(value, 40);
    mine[3] = cg::inclusive_scan(cg::tiled_partition<8>(warp), value, cg::less<int>());
    mine[4] = cg::invoke_one_broadcast(cg::tiled_partition<4>(warp), [&] { return int(threadIdx.x / 4); });
    mine[5] = warp.match_any(value % 3);
}

__global__ void staged(const int *in, int *out) {
    __shared__ int stages[2][128], first[128];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    const cg::thread_block block = cg::this_thread_block();
    cg::memcpy_async(block, first, in, sizeof first);
    cg::wait(block);
    auto pipeline = cuda::make_pipeline(block, &state);
    int sum = first[127 - threadIdx.x];
    for (int fetched = 0, used = 0; used < 6; used++) {
        for (; fetched < 6 && fetched < used + 2; fetched++) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, stages[fetched % 2], in + 128 * fetched, sizeof stages[0], pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        sum = sum * 3 + stages[used % 2][(threadIdx.x + 33) % 128];
        pipeline.consumer_release();
    }
    out[threadIdx.x] = sum;
}

// The first warp hands values to the others, through a pair of barriers.
__global__ void handOver(const int *in, int *out) {
    __shared__ cuda::barrier<cuda::thread_scope_block> filled, emptied;
    __shared__ int slot[32];
    if (threadIdx.x == 0) init(&filled, blockDim.x), init(&emptied, blockDim.x);
    __syncthreads();
    int sum = 0;
    for (int round = 0; round < 5; round++) {
        if (threadIdx.x < 32) {
            slot[threadIdx.x] = in[32 * round + threadIdx.x];
            (void)filled.arrive();
            emptied.arrive_and_wait();
        } else {
            filled.arrive_and_wait();
            sum += slot[(threadIdx.x + round) % 32];
            emptied.arrive_and_wait();
        }
    }
    out[threadIdx.x] = sum;
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> lock{1};
using Latch = cuda::latch<cuda::thread_scope_device>;

__global__ void expect(Latch *arrived, int count) { new (arrived) Latch(count); }

__global__ void exclusive(int *out, float *largest, unsigned char *bytes, Latch *arrived) {
    if (threadIdx.x % 16 == 0) {
        lock.acquire();
        out[0] += blockIdx.x + threadIdx.x;
        lock.release();
    }
    cuda::atomic_ref<float, cuda::thread_scope_device>(*largest).fetch_max(threadIdx.x * 0.5f + blockIdx.x);
    cuda::atomic_ref<unsigned char, cuda::thread_scope_device>(bytes[threadIdx.x % 8]).fetch_add(1);
    __syncthreads();
    if (threadIdx.x == 0) {
        arrived->arrive_and_wait();
        out[1 + blockIdx.x] = out[0];
    }
}

__global__ void answer(cuda::atomic<int> *mailbox) {
    for (int round = 0; round < 3; round++) {
        mailbox->wait(2 * round);
        mailbox->fetch_add(1);
    }
}

int main() {
    const int *in = upload(noise<int>(768, 1000));
    int *out = upload(std::vector<int>(768));
    partitions<<<1, 128>>>(in, out);
    printf("partitions %08x\n", digest(download(out, 768)));
    staged<<<1, 128>>>(in, out);
    printf("pipeline %08x\n", digest(download(out, 128)));
    handOver<<<1, 96>>>(in, out);
    printf("barriers %08x\n", digest(download(out, 96)));

    float *largest = upload(std::vector<float>(1));
    unsigned char *bytes = upload(std::vector<unsigned char>(8));
    CHECK(cudaMemset(out, 0, 4));
    Latch *arrived;
    CHECK(cudaMalloc(&arrived, sizeof *arrived));
    expect<<<1, 1>>>(arrived, 4);
    exclusive<<<4, 64>>>(out, largest, bytes, arrived);
    printf("semaphore and latch %08x, largest %g, bytes %08x\n", digest(download(out, 5)), download(largest, 1)[0],
           digest(download(bytes, 8)));

    cuda::atomic<int> *mailbox;
    CHECK(cudaMallocHost(&mailbox, sizeof *mailbox));
    new (mailbox) cuda::atomic<int>(0);
    answer<<<1, 1>>>(mailbox);
    for (int round = 0; round < 3; round++) {
        mailbox->store(2 * round + 1);
        while (mailbox->load() != 2 * round + 2) std::this_thread::yield();
    }
    CHECK(cudaDeviceSynchronize());
    printf("mailbox %d\n", mailbox->load());
}
