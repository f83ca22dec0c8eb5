// Finds the fatbins that nvcc and clang embed in executables, libraries, object files and archives.
#pragma once

#include <string_view>
#include <vector>

namespace microcuda {

struct EmbeddedFatbins {
    std::vector<std::string_view> complete;    // each is a module
    std::vector<std::string_view> relocatable; // from -rdc: together they are one
};

EmbeddedFatbins findEmbeddedFatbins(std::string_view binary);

} // namespace microcuda
