// Block-wide algorithms from CUB, which have no OpenCL twin, against plain threaded C++ loops that do the same.
// Each block or loop trip takes one tile of consecutive numbers.
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

constexpr int threads = 256;
constexpr int items = 8;
constexpr int tile = threads * items;

__global__ void reduce(const unsigned *in, unsigned *out) {
    unsigned own[items];
    cub::LoadDirectStriped<threads>(threadIdx.x, in + blockIdx.x * tile, own);
    const unsigned sum = cub::BlockReduce<unsigned, threads>().Sum(own);
    if (threadIdx.x == 0)
        out[blockIdx.x * tile] = sum;
}

__global__ void scan(const unsigned *in, unsigned *out) {
    unsigned own[items];
    cub::LoadDirectBlocked(threadIdx.x, in + blockIdx.x * tile, own);
    cub::BlockScan<unsigned, threads, cub::BLOCK_SCAN_WARP_SCANS>().InclusiveSum(own, own);
    cub::StoreDirectBlocked(threadIdx.x, out + blockIdx.x * tile, own);
}

__global__ void sort(const unsigned *in, unsigned *out) {
    unsigned own[items];
    cub::LoadDirectStriped<threads>(threadIdx.x, in + blockIdx.x * tile, own);
    cub::BlockRadixSort<unsigned, threads, items>().SortBlockedToStriped(own);
    cub::StoreDirectStriped<threads>(threadIdx.x, out + blockIdx.x * tile, own);
}

using Algorithm = void(const unsigned *in, unsigned *out);

template <class Run>
double bestMilliseconds(Run run) {
    double best = 1e9;
    for (int round = 0; round < 8; ++round) {
        const auto start = std::chrono::steady_clock::now();
        run();
        best =
            std::min(best, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
    return best;
}

// Returns whether the two agree.
bool compare(const char *name, int tiles, Algorithm *kernel, Algorithm *loop) {
    const size_t count = static_cast<size_t>(tiles) * tile;
    unsigned *in = nullptr;
    unsigned *out = nullptr;
    if (cudaMallocManaged(&in, count * sizeof *in) != cudaSuccess ||
        cudaMallocManaged(&out, count * sizeof *out) != cudaSuccess)
        return false;
    std::generate_n(in, count, std::mt19937(1));
    std::fill_n(out, count, 0);
    std::vector<unsigned> expected(count);

    const double ours = bestMilliseconds([&] {
        kernel<<<tiles, threads>>>(in, out);
        cudaDeviceSynchronize();
    });
    const double plain = bestMilliseconds([&] {
        const int cores = std::thread::hardware_concurrency();
        std::vector<std::jthread> workers;
        for (int core = 0; core < cores; ++core)
            workers.emplace_back([&, core] {
                for (int index = tiles * core / cores; index < tiles * (core + 1) / cores; ++index)
                    loop(in + index * tile, expected.data() + index * tile);
            });
    });
    const bool agree = std::equal(expected.begin(), expected.end(), out);
    std::printf("%-12s %8.2f %8.2f %10.2f%s\n", name, ours, plain, plain / ours, agree ? "" : "  WRONG");
    cudaFree(in);
    cudaFree(out);
    return agree;
}

int main() {
    std::printf("%-12s %8s %8s %10s\n", "best, ms", "cuda", "loop", "loop/cuda");
    bool agree =
        compare("reduce", 16384, reduce, [](const unsigned *in, unsigned *out) { *out = std::reduce(in, in + tile); });
    agree &=
        compare("scan", 8192, scan, [](const unsigned *in, unsigned *out) { std::inclusive_scan(in, in + tile, out); });
    agree &= compare("radix sort", 512, sort,
                     [](const unsigned *in, unsigned *out) { std::sort(out, std::copy_n(in, tile, out)); });
    return agree ? 0 : 1;
}
