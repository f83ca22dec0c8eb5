#include "pack/target.h"

#include "support/error.h"
#include "support/log.h"
#include "support/settings.h"

#include <algorithm>

namespace microcuda {
namespace {

std::vector<CpuTarget> detectTargets() {
#if defined(__aarch64__)
    return {CpuTarget::AArch64};
#else
    __builtin_cpu_init(); // we may be called from a constructor that runs before the one that does this
    std::vector<CpuTarget> targets;
    if (__builtin_cpu_supports("x86-64-v4"))
        targets.push_back(CpuTarget::X86V4);
    if (__builtin_cpu_supports("x86-64-v3"))
        targets.push_back(CpuTarget::X86V3);
    if (__builtin_cpu_supports("x86-64-v2"))
        targets.push_back(CpuTarget::X86V2);
    return targets;
#endif
}

std::vector<CpuTarget> allowedTargets() {
    std::vector<CpuTarget> targets = detectTargets();
    if (const auto name = setting("TARGET")) {
        if (const auto cap = cpuTargetNamed(*name))
            std::erase_if(targets, [&](CpuTarget target) { return target != CpuTarget::AArch64 && target > *cap; });
        else
            log(LogLevel::Error,
                fmt::format("MICROCUDA_TARGET={} is ignored; use x86-64-v2, x86-64-v3 or x86-64-v4", *name));
    }
    return targets;
}

} // namespace

std::optional<CpuTarget> cpuTargetNamed(std::string_view name) {
    const auto *found = std::ranges::find(cpuTargetNames, name);
    if (found == cpuTargetNames.end())
        return std::nullopt;
    return static_cast<CpuTarget>(found - cpuTargetNames.begin());
}

const std::vector<CpuTarget> &hostTargets() {
    static const auto &targets = *new std::vector(allowedTargets()); // outlives the host's exit handlers
    if (targets.empty())
        fail(ErrorCode::NoBinaryForGpu, "this CPU is below x86-64-v2, the lowest level that MicroCUDA runs on");
    return targets;
}

} // namespace microcuda
