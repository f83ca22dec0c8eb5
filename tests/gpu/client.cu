// Prints the last element that `fill` writes, when launched and then when replayed from a captured graph.
#include <cstdio>
#include <cstdlib>

extern "C" __global__ void fill(unsigned *out) { out[threadIdx.x] = 100 + threadIdx.x; }

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        std::printf("error %d\n", error);
        std::exit(0);
    }
}

static unsigned takeLast(unsigned *out) {
    unsigned value = 0;
    check(cudaGetLastError());
    check(cudaMemcpy(&value, out + 31, sizeof value, cudaMemcpyDeviceToHost));
    check(cudaMemset(out, 0, 32 * sizeof value));
    return value;
}

int main() {
    unsigned *out = nullptr;
    check(cudaMalloc(&out, 32 * sizeof *out));
    fill<<<1, 32>>>(out);
    const unsigned launched = takeLast(out);

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    check(cudaStreamCreate(&stream));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    fill<<<1, 32, 0, stream>>>(out);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&executable, graph));
    const unsigned captured = takeLast(out);
    check(cudaGraphLaunch(executable, stream));
    std::printf("%u %u %u\n", launched, captured, takeLast(out));
}
