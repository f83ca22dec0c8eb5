// Passes a runtime call's arguments to the driver function that differs from it only in the names of its types.
#pragma once

#include "libcudart/context.h"
#include "libcudart/runtime.h"

namespace microcuda::runtime {

template <class T>
concept Complete = requires { sizeof(T); };

template <class To, class From>
To convert(From value) {
    if constexpr (std::is_convertible_v<From, To> && !std::is_enum_v<From>) {
        return value;
    } else {
        using ToObject = std::remove_pointer_t<To>;
        using FromObject = std::remove_pointer_t<From>;
        if constexpr (std::is_pointer_v<To> && Complete<ToObject> && Complete<FromObject>)
            static_assert(sizeof(ToObject) == sizeof(FromObject), // NOLINT(bugprone-sizeof-expression)
                          "the two APIs' types differ: this function needs a body");
        return std::bit_cast<To>(value); // NOLINT(bugprone-bitwise-pointer-cast): also casts enums and addresses
    }
}

// Where the driver takes one argument more, it is the context that the runtime leaves implicit.
template <class... Parameters, class... Arguments>
CUresult forward(CUresult (*function)(Parameters...), Arguments... arguments) {
    if constexpr (sizeof...(Parameters) == sizeof...(Arguments) + 1)
        return forward(function, arguments..., currentContext());
    else
        return function(convert<Parameters>(arguments)...);
}

} // namespace microcuda::runtime
