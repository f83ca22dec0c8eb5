// What stands between an exported symbol and its definition: the check for cuInit, the pack's profile and tracing.
// The generated exports call this.
#pragma once

#include "libcuda/core/cuda_api.h"

#include <cudaTypedefs.h>

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <type_traits>

namespace microcuda::api {

struct EntryPoint {
    const char *symbol;
    const char *name;       // without any suffix
    const char *parameters; // their names, between spaces
    int version;
    bool usesPerThreadStream;
    bool needsInit;
};

// Sorted by name, and then by version.
std::span<const EntryPoint> entryPoints();
void *functionOf(const EntryPoint &entry);

// Null for an unknown code.
const char *nameOf(CUresult result);

// The type of an export's definition: the export's own, with the entry point in front.
template <class... Arguments>
auto definitionFor(CUresult (*)(Arguments...)) -> CUresult (*)(const EntryPoint &, Arguments...);
template <class Export>
using Definition = std::remove_pointer_t<decltype(definitionFor(static_cast<Export *>(nullptr)))>;

// Definitions for the exports that have none. Each says so once.
struct Stub {
    template <class... Arguments>
    CUresult operator()(const EntryPoint &entry, const Arguments &.../*arguments*/) const {
        return decline(entry);
    }
    CUresult decline(const EntryPoint &entry) const noexcept;

    CUresult result;
    const char *reason;
};
constexpr Stub notSupported{CUDA_ERROR_NOT_SUPPORTED, "is not supported"};
// NVIDIA's driver gives this code too, since these need a kind of context that 64-bit programs cannot make.
constexpr Stub narrowPointers{CUDA_ERROR_INVALID_CONTEXT, "takes 32-bit device pointers; call its _v2 revision"};

void markInitialized();

// True once initialised, unless calls are traced or a profile refuses some.
inline std::atomic<bool> callsAreDirect = false;

// CUDA_SUCCESS if the call may go ahead.
CUresult admit(const EntryPoint &entry) noexcept;

struct TracedValue {
    enum class Kind : uint8_t { Signed, Address, Real, Text, Structure };

    template <class T>
    TracedValue(const T &value) { // NOLINT(google-explicit-constructor)
        if constexpr (std::is_same_v<T, const char *>)
            kind = Kind::Text, text = value;
        else if constexpr (std::is_pointer_v<T> || std::is_same_v<T, CUdeviceptr>)
            kind = Kind::Address, address = (uint64_t)value; // NOLINT(*-cstyle-cast): two kinds of cast in one
        else if constexpr (std::is_floating_point_v<T>)
            kind = Kind::Real, real = value;
        else if constexpr (std::is_scalar_v<T>)
            kind = Kind::Signed, number = value;
    }

    Kind kind = Kind::Structure;
    union {
        int64_t number = 0;
        uint64_t address;
        double real;
        const char *text;
    };
};

void trace(const EntryPoint &entry, std::initializer_list<TracedValue> arguments, CUresult result) noexcept;

template <class Body, class... Arguments>
CUresult dispatch(const EntryPoint &entry, const Body &body, Arguments... arguments) {
    if (callsAreDirect.load(std::memory_order_acquire)) [[likely]]
        return body(entry, arguments...);
    CUresult result = admit(entry);
    if (result == CUDA_SUCCESS)
        result = body(entry, arguments...);
    trace(entry, {arguments...}, result);
    return result;
}

} // namespace microcuda::api
