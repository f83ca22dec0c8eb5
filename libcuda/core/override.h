// A native override, as one function of one module instance has it.
#pragma once

#include "libcuda/cpu/command.h"
#include "libcuda/loader/override_file.h"
#include "pack/loaded_module.h"

namespace microcuda {

struct KernelLaunch;

class Override : public std::enable_shared_from_this<Override> {
public:
    // Null if the kernel's own code is to run. Throws if a sealed override is unusable.
    static std::shared_ptr<const Override> find(const LoadedModule &module, const KernelDescription &kernel);

    Override(loader::OverrideFile file, std::string kernel) : file(std::move(file)), kernel(std::move(kernel)) {}
    Override(const Override &) = delete;
    Override &operator=(const Override &) = delete;
    ~Override();

    cpu::CommandPtr command(const KernelLaunch &launch) const;

private:
    const loader::OverrideFile file;
    const std::string kernel;
};

} // namespace microcuda
