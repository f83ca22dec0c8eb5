// What nvcc makes of the C++ and the libraries that kernels really use. Each kernel runs as 2 blocks of 128 threads
// and checks itself: a thread leaves 1 in its word if all was right.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/annotated_ptr>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/latch>
#include <cuda/pipeline>
#include <cuda/semaphore>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <new>

namespace cg = cooperative_groups;

#pragma nv_diag_suppress static_var_with_dynamic_init
#define KERNEL(name) extern "C" __global__ void name(unsigned *words)

__device__ unsigned self() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL(grid_sync) {
    static __device__ unsigned values[256];
    values[self()] = self() * 3;
    cg::this_grid().sync();
    words[self()] = values[255 - self()] == (255 - self()) * 3;
}

KERNEL(wide_tiles) {
    const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    const unsigned sum = cg::reduce(tile, tile.thread_rank(), cg::plus<unsigned>());
    const unsigned rank = cg::exclusive_scan(tile, 1U);
    words[self()] = sum == 63 * 32 && rank == threadIdx.x % 64 && tile.shfl(threadIdx.x, 40) == (threadIdx.x & 64) + 40;
}

KERNEL(partitions) {
    const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    const auto third = cg::labeled_partition(warp, warp.thread_rank() % 3);
    const auto half = cg::binary_partition(warp, warp.thread_rank() < 10);
    const unsigned count = cg::reduce(third, 1U, cg::plus<unsigned>());
    const float most = cg::reduce(half, static_cast<float>(warp.thread_rank()), cg::greater<float>());
    words[self()] = count == (warp.thread_rank() % 3 == 2 ? 10 : 11) && most == (warp.thread_rank() < 10 ? 9 : 31);
}

KERNEL(barriers) {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ alignas(16) unsigned staged[128];
    if (threadIdx.x == 0)
        init(&barrier, blockDim.x);
    __syncthreads();
    cuda::memcpy_async(cg::this_thread_block(), staged, words + blockIdx.x * 128,
                       cuda::aligned_size_t<16>(sizeof staged), barrier);
    barrier.arrive_and_wait();
    bool right = staged[127 - threadIdx.x] == (self() ^ 127);
    if (threadIdx.x % 4 == 0) {
        barrier.arrive_and_drop();
    } else {
        for (unsigned round = 0; round < 3; ++round) {
            barrier.wait(barrier.arrive());
            staged[threadIdx.x] = round;
            barrier.arrive_and_wait();
            right &= staged[threadIdx.x ^ 64] == round;
        }
    }
    words[self()] = right;
}

KERNEL(pipelines) {
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    __shared__ unsigned stages[2][32];
    const auto block = cg::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    unsigned sum = 0;
    for (unsigned fetched = 0, used = 0; used < 4; ++used) {
        for (; fetched < 4 && fetched < used + 2; ++fetched) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, stages[fetched % 2], words + blockIdx.x * 128 + fetched * 32, 128, pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        sum += stages[used % 2][threadIdx.x % 32];
        pipeline.consumer_release();
    }
    block.sync();
    words[self()] = sum == 4 * (blockIdx.x * 128 + threadIdx.x % 32) + 192;
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> lock(1);
__device__ cuda::latch<cuda::thread_scope_device> everyone(256);
__device__ cuda::atomic<unsigned char, cuda::thread_scope_device> byte;
__device__ cuda::atomic<double> largest;
__device__ unsigned guarded;
__device__ __half halfSum;
__device__ __nv_bfloat16 brainSum;

KERNEL(locks_and_atomics) {
    lock.acquire();
    guarded += 2;
    lock.release();
    byte.fetch_add(3);
    largest.fetch_max(self());
    atomicAdd(&halfSum, __half(1));
    atomicAdd(&brainSum, __nv_bfloat16(1));
    everyone.arrive_and_wait();
    words[self()] =
        guarded == 512 && byte.load() == 0 && largest.load() == 255 && float(halfSum) == 256 && float(brainSum) == 256;
}

struct Shape {
    __device__ virtual ~Shape() {}
    __device__ virtual unsigned area() const = 0;
    __device__ __noinline__ unsigned seven() const { return 7; }
};
struct Named {
    __device__ virtual char initial() const { return 'n'; }
};
struct Square : Named, Shape {
    unsigned side;
    __device__ explicit Square(unsigned side) : side(side) {}
    __device__ unsigned area() const override { return side * side; }
};
struct Line : Shape {
    __device__ unsigned area() const override { return 0; }
};
__device__ unsigned (Shape::*members[2])() const = {&Shape::area, &Shape::seven};

KERNEL(objects) {
    Shape *shape = self() % 3 ? static_cast<Shape *>(new Square(self())) : new Line;
    const unsigned area = self() % 3 ? self() * self() : 0;
    words[self()] = (shape->*members[self() % 2])() == (self() % 2 ? 7 : area);
    delete shape;
}

struct __attribute__((packed)) Odd {
    char tag;
    const unsigned *target;
    short tail;
};
struct Large {
    unsigned values[100];
};
__constant__ unsigned constants[3] = {4, 5, 6};
__device__ Odd odd = {'x', &constants[1], -2};

__device__ __noinline__ Odd bump(Odd value, signed char step, bool flag) {
    return {static_cast<char>(value.tag + flag), value.target + 1, static_cast<short>(value.tail + step)};
}
__device__ __noinline__ Large reverse(Large input) {
    Large output;
    for (unsigned index = 0; index < 100; ++index)
        output.values[index] = input.values[99 - index];
    return output;
}
__device__ __noinline__ __int128 cube(__int128 x) { return x * x * x; }
__device__ __noinline__ unsigned onStack(unsigned count) {
    auto *values = static_cast<volatile unsigned *>(alloca(4 * count + 4));
    values[count] = count;
    return count == 0 ? 0 : onStack(count - 1) + values[count];
}

KERNEL(arguments) {
    const Odd bumped = bump(odd, -static_cast<signed char>(self() % 100), self() % 2);
    Large large;
    for (unsigned index = 0; index < 100; ++index)
        large.values[index] = index + self();
    const unsigned depth = self() % 5;
    words[self()] = bumped.tag == 'x' + self() % 2 && *bumped.target == 6 && __isConstant(bumped.target) &&
                    bumped.tail == -2 - static_cast<int>(self() % 100) &&
                    reverse(large).values[self() % 100] == 99 - self() % 100 + self() &&
                    cube(__int128{self()} << 30) >> 90 == self() * self() * self() &&
                    onStack(depth) == depth * (depth + 1) / 2;
}

KERNEL(cache_hints) {
    const cuda::annotated_ptr<unsigned, cuda::access_property::persisting> kept(words);
    const unsigned sum = kept[self()] + __ldcs(words + self()) + __ldlu(words + self()) + __ldcv(words + self());
    __stwt(words + self(), sum == 4 * self());
}
