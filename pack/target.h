// The CPU levels that kernels are compiled for.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace microcuda {

enum class CpuTarget : uint8_t { X86V2, X86V3, X86V4, AArch64 };

constexpr std::array<std::string_view, 4> cpuTargetNames = {"x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"};

constexpr std::string_view nameOf(CpuTarget target) { return cpuTargetNames[static_cast<int>(target)]; }

std::optional<CpuTarget> cpuTargetNamed(std::string_view name);

// Those that this CPU runs and MICROCUDA_TARGET allows, best first. Throws NoBinaryForGpu if there is none.
const std::vector<CpuTarget> &hostTargets();

} // namespace microcuda
