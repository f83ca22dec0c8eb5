// How entry points are written. The wrapper here resolves arguments and stops exceptions, so that a body holds only
// its meaning:
//
//     ENTRY(cuEventRecord, Event &event, Stream &stream) { recordEvent(event, stream); }
//
// A body's parameters match the C function's one for one, and each type says what is checked first:
//
//     Event &, Module &, ...   any Object: its handle is good, its context is usable, and it outlives the call
//     Stream &                 the same, or a built-in stream
//     Context &                a usable context; a null handle means the current one
//     Device                   the ordinal is 0
//     T &, string_view         the pointer is not null
//     anything else            nothing
//
// Extra parameters come first: Context & is the current context, Stream & the default stream, Call the call.
// A body reports failure by require(), reject() or fail().
#pragma once

#include "libcuda/api/dispatch.h"
#include "libcuda/core/capture.h"
#include "libcuda/core/device.h"
#include "libcuda/core/stream.h"

#include <concepts>
#include <string_view>
#include <tuple>
#include <utility>

namespace microcuda::api {

struct Call {
    std::shared_ptr<Stream> stream(CUstream handle) const {
        return Stream::named(handle, entry.usesPerThreadStream ? Stream::Role::PerThread : Stream::Role::Legacy);
    }

    // The result for the exception being handled.
    CUresult failure() const;

    const EntryPoint &entry;
};

struct Device {};

template <class Parameter>
struct Argument {
    Argument(Call & /*call*/, Parameter given) : value(given) {}
    Parameter value;
};

template <class T>
struct Argument<T &> {
    Argument(Call & /*call*/, T *pointer) : value((require(pointer), *pointer)) {}
    T &value;
};

template <std::derived_from<Object> T>
struct Argument<T &> {
    Argument(Call & /*call*/, T::Handle handle) : held(T::get(handle)), value(*held) {
        if (value.context)
            value.context->usable();
    }

    std::shared_ptr<T> held;
    T &value;
};

template <>
struct Argument<Context &> {
    explicit Argument(Call & /*call*/, CUcontext handle = nullptr) : value(Context::named(handle).usable()) {}
    Context &value;
};

template <>
struct Argument<Stream &> {
    explicit Argument(Call &call, CUstream handle = nullptr) : held(call.stream(handle)), value(*held) {}
    std::shared_ptr<Stream> held;
    Stream &value;
};

template <>
struct Argument<Call> {
    explicit Argument(Call &call) : value(call) {}
    Call value;
};

template <>
struct Argument<Device> {
    Argument(Call & /*call*/, CUdevice ordinal) {
        rejectInHostFunction();
        device::check(ordinal);
    }
    Device value;
};

template <>
struct Argument<std::string_view> {
    Argument(Call & /*call*/, const char *text) : value((require(text), text)) {}
    std::string_view value;
};

template <auto body>
struct Wrapper;

template <class Result, class... Parameters, Result (*body)(Parameters...)>
struct Wrapper<body> {
    template <class... Given>
    static CUresult run(const EntryPoint &entry, Given... given) {
        Call call{.entry = entry};
        try {
            return resolveFrom<0>(call, std::tuple(given...));
        } catch (...) {
            return call.failure();
        }
    }

    // One parameter at a time, so that the first bad argument decides the result.
    template <size_t index, class... Given, class... Resolved>
    [[gnu::always_inline]] static CUresult resolveFrom(Call &call, const std::tuple<Given...> &given,
                                                       Resolved &...resolved) {
        constexpr size_t extra = sizeof...(Parameters) - sizeof...(Given);
        if constexpr (index == sizeof...(Parameters)) {
            if constexpr (std::is_void_v<Result>)
                return body(resolved...), CUDA_SUCCESS;
            else
                return body(resolved...) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
        } else if constexpr (index < extra) {
            Argument<std::tuple_element_t<index, std::tuple<Parameters...>>> argument(call);
            return resolveFrom<index + 1>(call, given, resolved..., argument.value);
        } else {
            Argument<std::tuple_element_t<index, std::tuple<Parameters...>>> argument(call,
                                                                                      std::get<index - extra>(given));
            return resolveFrom<index + 1>(call, given, resolved..., argument.value);
        }
    }
};

} // namespace microcuda::api

// NOLINTBEGIN(bugprone-macro-parentheses)
#define MICROCUDA_ENTRY(Result, name, ...)                                                                             \
    static Result name##Body(__VA_ARGS__);                                                                             \
    extern Definition<decltype(::name)> *const name##Entry;                                                            \
    Definition<decltype(::name)> *const name##Entry = &Wrapper<&name##Body>::run;                                      \
    static Result name##Body(__VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

// The generator looks for these at the start of a line. Another body may call this one as NAMEBody().
#define ENTRY(name, ...) MICROCUDA_ENTRY(void, name, __VA_ARGS__)

// Its body returns false for CUDA_ERROR_NOT_READY, which is too common an answer to throw.
#define POLLING_ENTRY(name, ...) MICROCUDA_ENTRY(bool, name, __VA_ARGS__)
