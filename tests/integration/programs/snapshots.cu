// Launches kernels for test_snapshots.py. Usage: snapshots SCENARIO [NUMBER]
#include <cuda_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace demo {
template <class T>
__global__ void ramp(T *out, T step, int count) {
    for (int index = threadIdx.x; index < count; index += blockDim.x)
        out[index] += step * index;
}
} // namespace demo

extern "C" __global__ void plant(float *out, const float *value) { out[5] = *value; }

struct View {
    int count; // padding follows
    double *data;
    int *flags;
};

__global__ void fill(View view, const float *unused) {
    view.data[threadIdx.x] = view.count;
    view.flags[threadIdx.x] = threadIdx.x;
}

template <class T>
T *zeros(size_t count) {
    T *pointer = nullptr;
    cudaMalloc(&pointer, count * sizeof(T));
    cudaMemset(pointer, 0, count * sizeof(T));
    return pointer;
}

int main(int argc, char **argv) {
    const std::string scenario = argv[1];
    const double number = argc > 2 ? std::atof(argv[2]) : 1;
    zeros<char>(1 + getpid() % 4096 * 256); // so that addresses differ between runs
    float *out = zeros<float>(scenario == "size" ? number : 100);

    for (int launch = 0; launch < (scenario == "count" ? number : 1); ++launch)
        demo::ramp<<<1, 32>>>(out + (scenario == "offset" ? int(number) : 0), 0.5f, 50);
    if (scenario == "plant") {
        const float value = number;
        float *source = zeros<float>(1);
        cudaMemcpy(source, &value, sizeof value, cudaMemcpyHostToDevice);
        plant<<<1, 1>>>(out + 2, source);
    } else if (scenario == "wide") {
        demo::ramp<<<1, 32>>>(zeros<long long>(2), (1LL << 62) + int(number), 2);
    } else if (scenario == "struct") {
        View view;
        std::memset(&view, int(number), sizeof view);
        view.count = 7;
        view.data = zeros<double>(12);
        view.flags = reinterpret_cast<int *>(view.data + 8);
        fill<<<1, 8>>>(view, nullptr);
    } else if (scenario == "graph") {
        cudaGraph_t graph;
        cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
        demo::ramp<<<1, 32, 0, cudaStreamPerThread>>>(out, 1.0f, 50);
        cudaStreamEndCapture(cudaStreamPerThread, &graph);
    } else if (scenario == "fault") {
        demo::ramp<float><<<1, 32>>>(nullptr, 1.0f, 50);
    } else if (scenario == "abort") {
        std::abort();
    } else if (scenario == "hang") {
        pause();
    }
    std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
