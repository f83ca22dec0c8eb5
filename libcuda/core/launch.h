// A kernel launch: checked and given its code when it is described, and run later by a stream or a graph.
#pragma once

#include "libcuda/core/launch_attributes.h"
#include "libcuda/core/module.h"
#include "libcuda/cpu/kernel_job.h"

namespace microcuda {

struct LaunchShape {
    Dim3 grid, block;
    uint32_t dynamicSharedBytes;
};

struct KernelLaunch {
    // The arguments come either as `pointers` to each or packed in `extra`, and are copied.
    KernelLaunch(std::shared_ptr<Function> function, LaunchShape shape, void **pointers, void **extra,
                 LaunchAttributes attributes = {});

    // Rejects `attributes` if they ask for a cooperative launch that the device could not hold at once.
    void setAttributes(LaunchAttributes attributes);

    cpu::CommandPtr command() const;

    std::shared_ptr<Function> function;
    LaunchShape shape;
    cpu::ParameterBlock parameters;
    bool wasPacked = false; // whether they came in `extra`
    LaunchAttributes attributes;

private:
    uint32_t residentBlocks() const;

    const KernelCode *code = nullptr;
};

} // namespace microcuda
