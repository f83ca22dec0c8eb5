// A module as the driver sees it, whether it came from a pack or from the compiler.
#pragma once

#include "pack/description.h"

#include <memory>
#include <string>
#include <string_view>

namespace microcuda {

struct KernelCode {
    KernelVariant variant;
    void *entry = nullptr; // McRunBlocks or McStepWarp, as variant.entry says
};

// Code holds no state, so any number of module instances, contexts and threads share one LoadedModule.
class LoadedModule {
public:
    virtual ~LoadedModule() = default;

    virtual const ModuleDescription &description() const = 0;

    // The code for description().kernels[kernel] with this block shape, valid while the module lives. The first call
    // may compile or map code, so make it on the application's thread and keep the answer. Throws Error.
    virtual const KernelCode &code(size_t kernel, Dim3 block) = 0;
};

} // namespace microcuda
