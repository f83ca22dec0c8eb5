// The pattern of speakrs's LSTM, on the driver API: a cooperative kernel whose blocks wait for each other at every
// step and multiply with `mma`, sized from occupancy, captured in a graph with a side stream, and replayed.
#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <vector>

constexpr int blocks = 16, threads = 256, rows = blocks * 16, batch = 8, steps = 6, modulus = 7;

// A cell holds a value with the step that wrote it, so that one load both waits and reads.
__device__ float await(const unsigned long long *cell, unsigned step) {
    unsigned long long word;
    do
        asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(cell) : "memory");
    while (word >> 32 != step);
    return __uint_as_float(word);
}

// state[step + 1] = weights * state[step] % modulus. A block owns 16 rows, and each of its warps 32 columns.
extern "C" __global__ void recur(const float *weights, const float *first, unsigned long long *cells) {
    extern __shared__ float state[];
    __shared__ float sums[16 * batch];
    const int warp = threadIdx.x / 32, group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
    for (int step = 0; step < steps; step++) {
        for (int i = threadIdx.x; i < rows * batch; i += threads)
            state[i] = step ? await(&cells[(step - 1) * rows * batch + i], step) : first[i];
        if (threadIdx.x < 16 * batch)
            sums[threadIdx.x] = 0;
        __syncthreads();
        float c[4] = {};
        for (int k = warp * 32 + member; k < warp * 32 + 32; k += 8) {
            const auto *a = reinterpret_cast<const unsigned *>(&weights[(blockIdx.x * 16 + group) * rows + k]);
            const auto *b = reinterpret_cast<const unsigned *>(&state[k * batch + group]);
            asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
                "{%0,%1,%2,%3};"
                : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                : "r"(a[0]), "r"(a[8 * rows]), "r"(a[4]), "r"(a[8 * rows + 4]), "r"(b[0]), "r"(b[4 * batch]));
        }
        for (int i = 0; i < 4; i++)
            atomicAdd(&sums[(group + i / 2 * 8) * batch + member * 2 + i % 2], c[i]);
        __syncthreads();
        if (threadIdx.x < 16 * batch) {
            const unsigned long long word = (step + 1ULL) << 32 | __float_as_uint(int(sums[threadIdx.x]) % modulus);
            unsigned long long *cell = &cells[(step * rows + blockIdx.x * 16) * batch + threadIdx.x];
            asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(cell), "l"(word) : "memory");
        }
        __syncthreads();
    }
}

#define EXPECT(condition) ((condition) ? void() : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))
#define CHECK(call) EXPECT((call) == CUDA_SUCCESS)

std::vector<float> expectedState(const std::vector<float> &weights, std::vector<float> state) {
    for (int step = 0; step < steps; step++) {
        std::vector<float> next(state.size());
        for (int i = 0; i < rows * batch; i++) {
            for (int k = 0; k < rows; k++)
                next[i] += weights[i / batch * rows + k] * state[k * batch + i % batch];
            next[i] = int(next[i]) % modulus;
        }
        state = next;
    }
    return state;
}

// The argument is this file's PTX.
int main(int, char **argv) {
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoad(&module, argv[1]));
    CHECK(cuModuleGetFunction(&kernel, module, "recur"));

    constexpr size_t stateBytes = rows * batch * sizeof(float), sharedBytes = 86 << 10;
    int resident, processors;
    CHECK(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, sharedBytes));
    CHECK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, threads, sharedBytes));
    CHECK(cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    EXPECT(resident * processors >= blocks);

    std::vector<float> weights(rows * rows), first(rows * batch);
    for (float &weight : weights)
        weight = rand() % 5;
    CUdeviceptr deviceWeights, deviceFirst, cells;
    CHECK(cuMemAlloc(&deviceWeights, weights.size() * sizeof(float)));
    CHECK(cuMemAlloc(&deviceFirst, stateBytes));
    CHECK(cuMemAlloc(&cells, 2 * stateBytes * steps));
    CHECK(cuMemcpyHtoD(deviceWeights, weights.data(), weights.size() * sizeof(float)));

    CUstream stream, side;
    CUevent fork, join;
    CUgraph graph;
    CUgraphExec exec;
    void *arguments[] = {&deviceWeights, &deviceFirst, &cells};
    CHECK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    CHECK(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
    CHECK(cuEventCreate(&fork, CU_EVENT_DISABLE_TIMING));
    CHECK(cuEventCreate(&join, CU_EVENT_DISABLE_TIMING));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    CHECK(cuEventRecord(fork, stream));
    CHECK(cuStreamWaitEvent(side, fork, 0));
    CHECK(cuMemsetD8Async(cells, 0, 2 * stateBytes * steps, side));
    CHECK(cuEventRecord(join, side));
    CHECK(cuStreamWaitEvent(stream, join, 0));
    CHECK(cuLaunchCooperativeKernel(kernel, blocks, 1, 1, threads, 1, 1, sharedBytes, stream, arguments));
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&exec, graph, 0));

    for (int replay = 0; replay < 3; replay++) {
        for (float &value : first)
            value = rand() % modulus;
        struct Cell {
            float value;
            int step;
        } last[rows * batch];
        CHECK(cuMemcpyHtoD(deviceFirst, first.data(), stateBytes));
        CHECK(cuGraphLaunch(exec, stream));
        CHECK(cuMemcpyDtoH(last, cells + (steps - 1) * sizeof last, sizeof last));
        const std::vector<float> expected = expectedState(weights, first);
        for (int i = 0; i < rows * batch; i++)
            EXPECT(last[i].step == steps && last[i].value == expected[i]);
    }
    puts("verified");
}
