// The stream and event calls that leave out an argument of the driver's.
#include "libcudart/entry_points.h"

namespace microcuda::runtime {

void cudaStreamCreate(cudaStream_t *stream) { check(cuStreamCreate(stream, CU_STREAM_DEFAULT)); }

void cudaEventCreate(cudaEvent_t *event) { check(cuEventCreate(event, CU_EVENT_DEFAULT)); }

} // namespace microcuda::runtime
