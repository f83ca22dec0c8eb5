// What stands between an exported symbol and its definition: the check for cuInit, the pack's profile, tracing,
// and forwarding to NVIDIA's driver. The generated exports call this.
#pragma once

#include "libcuda/core/cuda_api.h"

#include <cudaTypedefs.h>

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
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

// The newest revision of `name` that `version` has, or null.
const EntryPoint *findEntryPoint(std::string_view name, int version, bool perThread);

// Where an export leads on the NVIDIA back end. On the CPU none is forwarded.
struct Route {
    bool isForwarded = false;
    void *vendor = nullptr; // has the export's type; null if the vendor's library lacks it
    void *hook = nullptr;   // has its definition's type, and is called instead
};
const Route &routeOf(const EntryPoint &entry) noexcept;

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

// True once initialised, unless calls are forwarded or traced, or a profile refuses some.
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

template <class... Arguments>
CUresult follow(const Route &route, const EntryPoint &entry, Arguments... arguments) {
    if (route.hook)
        return reinterpret_cast<CUresult (*)(const EntryPoint &, Arguments...)>(route.hook)(entry, arguments...);
    if (route.vendor)
        return reinterpret_cast<CUresult (*)(Arguments...)>(route.vendor)(arguments...);
    return Stub{CUDA_ERROR_NOT_SUPPORTED, "cannot be forwarded to this NVIDIA driver"}.decline(entry);
}

template <class Body, class... Arguments>
CUresult dispatch(const EntryPoint &entry, const Body &body, Arguments... arguments) {
    if (callsAreDirect.load(std::memory_order_acquire)) [[likely]]
        return body(entry, arguments...);
    CUresult result = admit(entry);
    if (const Route &route = routeOf(entry); result == CUDA_SUCCESS)
        result = route.isForwarded ? follow(route, entry, arguments...) : body(entry, arguments...);
    trace(entry, {arguments...}, result);
    return result;
}

} // namespace microcuda::api
