// What every function of the runtime shares. A body holds only its meaning and throws on failure; `enter` prepares
// the thread for it, stops exceptions and keeps the thread's last error.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#include <cudaProfiler.h>
#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include <bit>
#include <cstdint>
#include <exception>
#include <type_traits>

namespace microcuda::runtime {

// The driver has already printed whatever there is to explain, so a failure carries only its code.
struct Failure : std::exception {
    explicit Failure(cudaError_t code) : code(code) {}

    cudaError_t code;
};

inline void require(bool condition, cudaError_t otherwise = cudaErrorInvalidValue) {
    if (!condition)
        throw Failure(otherwise);
}

// The two APIs give the same number to every error that they share.
inline cudaError_t toRuntime(CUresult result) { return static_cast<cudaError_t>(result); }
inline void check(CUresult result) { require(result == CUDA_SUCCESS, toRuntime(result)); }

// The object behind a pointer that the caller must supply.
template <class T>
T &required(T *pointer) {
    require(pointer != nullptr);
    return *pointer;
}

inline CUdeviceptr toAddress(const void *pointer) { return std::bit_cast<CUdeviceptr>(pointer); }
inline void *toPointer(CUdeviceptr address) { return std::bit_cast<void *>(address); }

// The two APIs point to the same objects under different types.
template <class Handle>
Handle asHandle(const void *pointer) {
    return static_cast<Handle>(const_cast<void *>(pointer));
}

inline CUarray toDriver(cudaArray_const_t array) { return asHandle<CUarray>(array); }
inline CUmipmappedArray toDriver(cudaMipmappedArray_const_t array) { return asHandle<CUmipmappedArray>(array); }

// Where work goes when the call names no stream or, for an asynchronous twin, the stream that it names.
struct Ordering {
    CUstream stream;
    bool isAsync;

    static Ordering legacy() { return {nullptr, false}; }
    static Ordering perThread() { return {CU_STREAM_PER_THREAD, false}; }
    static Ordering async(CUstream stream) { return {stream, true}; }

    [[nodiscard]] CUstream orDefault(CUstream named) const { return named ? named : stream; }
};

inline CUstream orPerThread(CUstream stream) { return Ordering::perThread().orDefault(stream); }

enum class Needs : uint8_t { Nothing, Driver, Context };

void prepareThread(Needs needs);
cudaError_t recordError(cudaError_t error) noexcept;
cudaError_t recordCurrentException() noexcept;
cudaError_t refuseGraphics(const char *name) noexcept;

// The body returns nothing, or the result of the one driver call that it forwards to.
template <class Body>
cudaError_t enter(Needs needs, Body body) noexcept {
    try {
        prepareThread(needs);
        if constexpr (std::is_void_v<decltype(body())>) {
            body();
            return cudaSuccess;
        } else {
            return recordError(toRuntime(body()));
        }
    } catch (...) {
        return recordCurrentException();
    }
}

} // namespace microcuda::runtime
