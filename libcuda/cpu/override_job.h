// One launch of a native override: its prepare step, its main step and its post steps, in turn.
#pragma once

#include "libcuda/cpu/kernel_job.h"

#include <microcuda/override.h>

namespace microcuda::cpu {

struct OverrideGrid {
    const McOverride *declaration;
    std::string_view kernel;
    McDim3 grid, block;
    uint32_t dynamicSharedBytes;
    ParameterBlock parameters;
    std::shared_ptr<const void> owner; // keeps `declaration` and `kernel` alive, and names its prepared results
};

// `allocationOf` gives PreparedKey::allocation for a plan, before this returns.
CommandPtr overrideCommand(OverrideGrid &&grid, uint64_t (*allocationOf)(const McPreparePlan &plan));

} // namespace microcuda::cpu
