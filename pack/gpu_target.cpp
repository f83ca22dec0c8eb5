#include "pack/gpu_target.h"

#include "support/text.h"

#include <fmt/core.h>

namespace microcuda {

std::string nameOf(GpuTarget target) {
    return fmt::format("{}_{}", target.form == GpuTarget::Form::Ptx ? "compute" : "sm", target.architecture);
}

std::optional<GpuTarget> gpuTargetNamed(std::string_view name) {
    const auto parts = split(name, '_', 2);
    const auto architecture = parseNumber<uint32_t>(parts.back());
    if (!architecture || (parts.front() != "sm" && parts.front() != "compute"))
        return std::nullopt;
    return GpuTarget{parts.front() == "sm" ? GpuTarget::Form::Cubin : GpuTarget::Form::Ptx, *architecture};
}

} // namespace microcuda
