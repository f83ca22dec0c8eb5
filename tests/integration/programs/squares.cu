// A small program on the runtime API that reports the first call to fail.
#include <cstdio>
#include <cuda_runtime.h>

__constant__ int offset;

__global__ void square(int *values) { values[threadIdx.x] = threadIdx.x * threadIdx.x + offset; }

int main() {
    int *values = nullptr, last = 0;
    const int five = 5;
    cudaMalloc(&values, 32 * sizeof(int));
    cudaMemcpyToSymbol(offset, &five, sizeof five);
    for (int round = 0; round < 3; round++)
        square<<<1, 32>>>(values);
    cudaMemcpy(&last, values + 31, sizeof last, cudaMemcpyDeviceToHost);
    printf("%s %d\n", cudaGetErrorName(cudaGetLastError()), last);
}
