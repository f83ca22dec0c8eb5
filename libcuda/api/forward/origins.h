// Follows the vendor's handles from an image to its kernels, in order to record their launches and to override them.
#pragma once

#include "libcuda/api/forward/hook.h"
#include "libcuda/nvidia/override.h"

namespace microcuda::api::forward {

using OverridePtr = std::shared_ptr<const nvidia::Override>;

// What a module, library, function or kernel came from. The first two have only an identity.
struct Origin {
    std::string identity;
    std::string kernel;
    OverridePtr replacement;
};
using OriginPtr = std::shared_ptr<const Origin>;

// Whether launches are recorded or overridden. Otherwise nothing here is needed.
bool followsKernels();

void noteLoaded(const void *moduleOrLibrary, const std::string &identity);

// Null if it is unknown.
OriginPtr originOf(const void *functionOrKernel);

// Records the launch, and gives its override if it has one. `origin` may be null.
OverridePtr noteLaunch(const OriginPtr &origin, Dim3 block);

} // namespace microcuda::api::forward
