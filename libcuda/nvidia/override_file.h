// A GPU override's cubin and its declaration. The pack builder makes the same checks as the driver.
#pragma once

#include "pack/description.h"
#include "pack/gpu_target.h"

#include <microcuda/gpu_override.h>

#include <string_view>

namespace microcuda::nvidia {

// Everything here throws InvalidImage.
struct OverrideFile {
    OverrideFile(std::string bytes, std::string name);

    bool isForImage(std::string_view identity) const;
    void requireFit(const KernelDescription &kernel) const;

    // Those that it has, in the order in which they run.
    std::vector<McGpuStep> steps() const;

    std::string bytes;
    std::string name; // for messages
    GpuTarget target;
    McGpuOverride declaration;
};

} // namespace microcuda::nvidia
