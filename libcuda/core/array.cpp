#include "libcuda/core/transfer.h"

namespace microcuda {

// No entry point makes an array yet, so no handle is good.
ArrayWindow arrayWindow(CUarray /*array*/) { reject(CUDA_ERROR_INVALID_HANDLE); }

} // namespace microcuda
