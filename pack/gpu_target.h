// The NVIDIA architectures that a pack can have code for.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace microcuda {

struct GpuTarget {
    enum class Form : uint8_t { Ptx, Cubin }; // compute_NN and sm_NN

    // Cubins run only within their generation; the vendor's driver compiles PTX for any later one.
    bool runsOn(uint32_t device) const {
        return architecture <= device && (form == Form::Ptx || architecture / 10 == device / 10);
    }

    // Of two that run on a device, the greater is the better.
    auto operator<=>(const GpuTarget &) const = default;

    Form form;
    uint32_t architecture; // 90 for compute capability 9.0
};

std::string nameOf(GpuTarget target);
std::optional<GpuTarget> gpuTargetNamed(std::string_view name);

} // namespace microcuda
