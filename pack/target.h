// The CPU levels that kernels are compiled for.
#pragma once

#include <cstdint>
#include <string_view>

namespace microcuda {

enum class CpuTarget : uint8_t { X86V2, X86V3, X86V4, AArch64 };

constexpr std::string_view nameOf(CpuTarget target) {
    constexpr std::string_view names[] = {"x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"};
    return names[static_cast<int>(target)];
}

} // namespace microcuda
