// A GPU override that is ready to launch in place of one kernel.
#pragma once

#include "libcuda/core/cuda_api.h"
#include "libcuda/nvidia/override_file.h"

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

private:
    std::vector<void *> argumentsOf(void **parameters, void **extra) const;
    size_t resultBytes(const std::vector<void *> &arguments) const;

    KernelDescription original;
    McGpuOverride declaration;
    std::vector<std::pair<McGpuStep, CUkernel>> steps;
};

} // namespace microcuda::nvidia
