// Open mode: kernels are compiled on first launch, or taken from the disk cache.
#pragma once

#include "pack/image.h"
#include "pack/loaded_module.h"

namespace microcuda::loader {

std::shared_ptr<LoadedModule> openModule(std::string_view image, const std::string &identity, std::string_view name);

// Checks the inputs of an unfinished link against each other.
void checkLinkInputs(const std::vector<std::string> &names, const std::vector<std::string> &images);

} // namespace microcuda::loader
