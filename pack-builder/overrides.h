// Checks native overrides against the kernels that they replace, and adds them to a pack.
#pragma once

#include "pack-builder/inputs.h"
#include "pack-builder/writer.h"

namespace microcuda::builder {

struct KernelOfInput {
    const InputModule *input;
    const KernelDescription *description;
};

// Gives the kernels of that name in all modules. Throws, naming who wanted them, if there is none.
using KernelSearch = std::function<std::vector<KernelOfInput>(const std::string &name, std::string_view wantedBy)>;

// Sorted by kernel and machine.
std::vector<Manifest::Override> sealOverrides(std::span<const Path> files, const KernelSearch &search,
                                              PackWriter &writer);

} // namespace microcuda::builder
