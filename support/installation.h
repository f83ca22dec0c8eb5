// Where MicroCUDA's own files are. They are found relative to the running code, so a tree can be moved as a whole.
#pragma once

#include "support/files.h"

#include <optional>

namespace microcuda {

// The folder that really holds libcuda.so.1: this library's own, or from an executable ../lib/microcuda as
// installed, or else ../lib as built.
Path libraryDirectory();

// Finds `name` beside the link that this library was loaded through, or else beside the library itself.
std::optional<Path> findBesideLibrary(std::string_view name);

} // namespace microcuda
