// What bench/gpu.py cannot time from Python: the nanoseconds that one call of `launch` takes, over a batch.
#include <cuda.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

// `kernel` is saxpy, over no elements. Gives -1 if a launch fails.
double launchCost(__typeof__(cuLaunchKernel) *launch, CUfunction kernel, CUstream stream) {
    enum { Batch = 200 };
    CUdeviceptr zero = 0;
    void *parameters[] = {&zero, &zero, &zero, &zero};
    const double start = now();
    for (int index = 0; index < Batch; ++index)
        if (launch(kernel, 1, 1, 1, 32, 1, 1, 0, stream, parameters, NULL) != CUDA_SUCCESS)
            return -1;
    return (now() - start) / Batch;
}
