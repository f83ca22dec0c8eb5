// A PTX text on its way from an image to the front end.
#pragma once

#include <string>

namespace microcuda {

struct PtxSource {
    std::string name; // for messages
    std::string text;
    bool fuseMultiplyAdd = true; // false under `--fmad false`
};

} // namespace microcuda
