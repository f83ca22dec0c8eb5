// A GPU override that is ready to launch in place of one kernel.
#pragma once

#include "libcuda/core/cuda_api.h"
#include "libcuda/nvidia/override_file.h"
#include "libcuda/nvidia/prepared_results.h"

#include <memory>

namespace microcuda::nvidia {

// A kernel's name and parameters, as the vendor's driver gives them.
KernelDescription describe(CUfunction function, std::string name);
KernelDescription describe(CUkernel kernel, std::string name);

// Whether the pack or the settings could give any kernel an override.
bool mayHaveOverrides();

class Override {
public:
    // Null if there is none. Throws if a sealed one does not fit.
    static std::shared_ptr<const Override> find(const std::string &identity, const KernelDescription &kernel);

    Override(const OverrideFile &file, KernelDescription kernel);

    // Every step is ordinary work in the launch's stream, so a capture takes them all.
    void launch(const CUlaunchConfig &requested, void **parameters, void **extra) const;

    // The kernel nodes that run, in order, in place of one.
    struct Nodes {
        std::vector<CUDA_KERNEL_NODE_PARAMS> steps;
        size_t mainStep;
        std::shared_ptr<GraphMemory> prepared; // must outlive their launches
        std::vector<void *> arguments;
    };
    // They use `spare` for the prepared result if it is large enough.
    Nodes nodesFor(const CUDA_KERNEL_NODE_PARAMS &requested, std::shared_ptr<GraphMemory> spare = nullptr) const;

private:
    struct Step {
        McGpuStep declared;
        CUkernel kernel;
    };

    size_t mainStep() const { return *declaration.prepare.kernel ? 1 : 0; }
    std::vector<void *> argumentsOf(void **parameters, void **extra) const;
    PreparePlan planFor(const std::vector<void *> &arguments) const;
    void launchStep(size_t index, const CUlaunchConfig &requested, std::vector<void *> arguments,
                    CUdeviceptr prepared) const;

    KernelDescription original;
    McGpuOverride declaration;
    std::vector<Step> steps;
};

} // namespace microcuda::nvidia
