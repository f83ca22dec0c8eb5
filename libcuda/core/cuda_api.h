// NVIDIA's declarations, with every revision of a function under its own name, and how our code declines a call.
#pragma once

// NOLINTNEXTLINE(bugprone-reserved-identifier): NVIDIA's name
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include <cstddef>

// From cudaProfiler.h, which not every installation has.
extern "C" [[gnu::visibility("default")]] CUresult cuProfilerStart();
extern "C" [[gnu::visibility("default")]] CUresult cuProfilerStop();

namespace microcuda {

// A result code that says all there is to say. Unlike an Error, it prints nothing: programs probe the API and expect
// these.
struct Rejection {
    CUresult code;
};

[[noreturn, gnu::noinline]] inline void reject(CUresult code = CUDA_ERROR_INVALID_VALUE) { throw Rejection{code}; }

template <class Condition>
void require(const Condition &condition, CUresult code = CUDA_ERROR_INVALID_VALUE) {
    if (!condition) [[unlikely]]
        reject(code);
}

inline void requireFlags(unsigned long long flags, unsigned long long known) { require((flags & ~known) == 0); }

// For an output that the caller may leave out.
template <class Output, class Value>
void storeIfWanted(Output *output, const Value &value) {
    if (output)
        *output = value;
}

inline size_t checkedSum(size_t a, size_t b, CUresult code = CUDA_ERROR_INVALID_VALUE) {
    require(!__builtin_add_overflow(a, b, &a), code);
    return a;
}

inline size_t checkedProduct(size_t a, size_t b, CUresult code = CUDA_ERROR_INVALID_VALUE) {
    require(!__builtin_mul_overflow(a, b, &a), code);
    return a;
}

// Device pointers are host addresses.
inline CUdeviceptr addressOf(const void *pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }
inline std::byte *pointerTo(CUdeviceptr address) {
    return reinterpret_cast<std::byte *>(address); // NOLINT(performance-no-int-to-ptr)
}

} // namespace microcuda
