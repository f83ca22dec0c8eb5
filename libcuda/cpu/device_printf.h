// printf as kernels call it: the arguments lie in one buffer, each aligned to its own size.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace microcuda::cpu {

struct Printed {
    std::string text;
    int32_t arguments = 0; // which is what a kernel's printf returns
};

// Anything that is no conversion is printed as it stands.
Printed formatDevicePrintf(std::string_view format, const void *arguments);

} // namespace microcuda::cpu
