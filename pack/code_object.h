// The contents of a .co file, which packs and the cache both store; docs/pack-format.md has the layout.
#pragma once

#include "pack/description.h"

#include <string>
#include <string_view>
#include <vector>

namespace microcuda {

struct CodeObject {
    ModuleDescription module;
    std::vector<KernelVariant> variants;
    std::string sharedObject; // imports nothing, and exports each variant's symbol; for a GPU target, an image
};

std::string encodeCodeObject(const CodeObject &object, int compressionLevel);

// Give it only bytes whose digest has been checked. Throws InvalidImage.
CodeObject decodeCodeObject(std::string_view file);

} // namespace microcuda
