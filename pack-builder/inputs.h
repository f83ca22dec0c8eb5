// Reads all that a pack is built from, and reduces it to distinct modules of PTX.
#pragma once

#include "pack-builder/builder.h"

namespace microcuda::builder {

struct InputModule {
    std::string id; // depends on the PTX and the switches alone
    std::vector<PtxSource> sources;
    std::map<std::string, std::string> images; // identity -> name, for each image that stands for this module
    BlockShapes launches;
    bool onlyRecorded = true; // so `launches` is evidence of which kernels matter
    bool required = false;    // else it is only reported if it does not compile
};

// Sorted by id.
std::vector<InputModule> gatherInputs(const Request &request);

} // namespace microcuda::builder
