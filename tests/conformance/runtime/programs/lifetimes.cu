// The runtime before main, after it, on many threads, and across resets.
#include "check.h"

#include <thread>

__device__ int counter = 5;
__constant__ int step = 2;
__managed__ int total = 100;

__global__ void bump() { atomicAdd(&counter, step), atomicAdd(&total, 1); }

template <int amount> __device__ int scaled = amount;
template <class Function> __global__ void apply(Function function) { function(); }
struct Triple {
    __device__ void operator()() const { scaled<7> *= 3; }
};

void report(const char *when) {
    int value = 0;
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
    printf("%s: counter %d\n", when, value);
}

struct Early {
    Early() { CHECK(cudaMalloc(&memory, 16)); }
    void *memory;
} early;

struct PerThread {
    PerThread() { CHECK(cudaStreamCreate(&stream)); }
    ~PerThread() {
        bump<<<1, 1, 0, stream>>>();
        CHECK(cudaStreamDestroy(stream));
    }
    cudaStream_t stream;
};

void fromHostFunction(void *results) {
    void *pointer;
    int device;
    static_cast<cudaError_t *>(results)[0] = cudaMalloc(&pointer, 4);
    static_cast<cudaError_t *>(results)[1] = cudaGetDevice(&device);
    static_cast<cudaError_t *>(results)[2] = cudaStreamQuery(0);
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    SHOW(cudaMemset(early.memory, 0, 16));
    std::vector<std::thread> threads;
    for (int index = 0; index < 4; index++)
        threads.emplace_back([] {
            thread_local PerThread own;
            bump<<<2, 3, 0, own.stream>>>();
            EXPECT(cudaSetDevice(-1) == cudaErrorInvalidDevice);
        });
    for (std::thread &thread : threads) thread.join();
    SHOW(cudaGetLastError());
    report("after threads");
    printf("total %d\n", total);

    int value = 10;
    apply<<<1, 1>>>(Triple());
    CHECK(cudaMemcpyToSymbol(step, &value, sizeof value));
    CHECK(cudaMemcpyFromSymbol(&value, scaled<7>, sizeof value));
    printf("variable template %d\n", value);

    cudaError_t results[3];
    CHECK(cudaLaunchHostFunc(0, fromHostFunction, results));
    CHECK(cudaDeviceSynchronize());
    for (cudaError_t result : results) printf("in a host function: %s\n", cudaGetErrorName(result));

    size_t stack = 0;
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    std::thread([] { CHECK(cudaDeviceReset()); }).join();
    bump<<<1, 1>>>();
    SHOW(cudaGetLastError());
    report("after another thread's reset");
    SHOW(cudaDeviceGetLimit(&stack, cudaLimitStackSize));
    printf("stack %zu\n", stack);
    SHOW(cudaDeviceReset());
    SHOW(cudaDeviceReset());
    report("after two more");
    atexit([] {
        bump<<<1, 2>>>();
        report("at exit");
    });
}
