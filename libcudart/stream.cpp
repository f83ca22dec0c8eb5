// The stream and event calls that differ from the driver's.
#include "libcudart/entry_points.h"

namespace microcuda::runtime {

void cudaStreamCreate(cudaStream_t *stream) { check(cuStreamCreate(stream, CU_STREAM_DEFAULT)); }

void cudaEventCreate(cudaEvent_t *event) { check(cuEventCreate(event, CU_EVENT_DEFAULT)); }

void cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    check(cuEventElapsedTime(&required(milliseconds), start, end));
}

} // namespace microcuda::runtime
