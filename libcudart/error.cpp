// The thread's last error, and the names and texts of error codes.
#include "libcudart/entry_points.h"
#include "support/log.h"

#include <new>
#include <string>
#include <utility>

namespace microcuda::runtime {
namespace {

thread_local cudaError_t lastError = cudaSuccess;

constexpr const char *unrecognized = "unrecognized error code";

const char *nameOf(cudaError_t error) {
#define MICROCUDA_NAME_CASE(name)                                                                                      \
    case name:                                                                                                         \
        return #name;
    switch (error) { MICROCUDA_RUNTIME_ERRORS(MICROCUDA_NAME_CASE) }
#undef MICROCUDA_NAME_CASE
    return nullptr;
}

// The errors that only the runtime returns. Programs print these texts and scripts match them.
constexpr std::pair<cudaError_t, const char *> texts[] = {
    {cudaErrorInvalidConfiguration, "invalid configuration argument"},
    {cudaErrorInvalidPitchValue, "invalid pitch argument"},
    {cudaErrorInvalidSymbol, "invalid device symbol"},
    {cudaErrorInvalidHostPointer, "invalid host pointer"},
    {cudaErrorInvalidDevicePointer, "invalid device pointer"},
    {cudaErrorInvalidTexture, "invalid texture reference"},
    {cudaErrorInvalidChannelDescriptor, "invalid channel descriptor"},
    {cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"},
    {cudaErrorInvalidFilterSetting, "linear filtering not supported for non-float type"},
    {cudaErrorInvalidNormSetting, "read as normalized float not supported for data type"},
    {cudaErrorInsufficientDriver, "CUDA driver version is insufficient for CUDA runtime version"},
    {cudaErrorInvalidSurface, "invalid surface reference"},
    {cudaErrorIncompatibleDriverContext, "incompatible driver context"},
    {cudaErrorMissingConfiguration, "__global__ function call is not configured"},
    {cudaErrorInvalidDeviceFunction, "invalid device function"},
};

// A code that neither library has a text for is one that they never return; its name stands in.
const char *textOf(cudaError_t error) {
    for (const auto &[code, text] : texts)
        if (code == error)
            return text;
    const char *text = nullptr;
    return cuGetErrorString(static_cast<CUresult>(error), &text) == CUDA_SUCCESS ? text : nameOf(error);
}

} // namespace

cudaError_t recordError(cudaError_t error) noexcept {
    // "Not ready" is a query's answer rather than a failure.
    if (error != cudaSuccess && error != cudaErrorNotReady)
        lastError = error;
    return error;
}

cudaError_t recordCurrentException() noexcept {
    try {
        throw;
    } catch (const Failure &failure) {
        return recordError(failure.code);
    } catch (const std::bad_alloc &) {
        return recordError(cudaErrorMemoryAllocation);
    } catch (...) {
        return recordError(cudaErrorUnknown);
    }
}

cudaError_t refuseGraphics(const char *name) noexcept {
    return enter(Needs::Nothing, [&] {
        log(LogLevel::Error, std::string(name) + " is not supported: there is no interoperation with graphics APIs");
        return CUDA_ERROR_NOT_SUPPORTED;
    });
}

extern "C" cudaError_t cudaGetLastError() { return std::exchange(lastError, cudaSuccess); }

extern "C" cudaError_t cudaPeekAtLastError() { return lastError; }

extern "C" const char *cudaGetErrorName(cudaError_t error) { return nameOf(error) ? nameOf(error) : unrecognized; }

extern "C" const char *cudaGetErrorString(cudaError_t error) { return nameOf(error) ? textOf(error) : unrecognized; }

} // namespace microcuda::runtime
