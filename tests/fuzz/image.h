// All that the driver and the pack builder ask of an image.
#pragma once

#include "pack/image.h"
#include "tests/fuzz/fuzz.h"

namespace microcuda {

inline void readImage(std::string_view bytes) {
    const std::string_view image = imageIn(bytes);
    const std::string identity = identityOf(image);
    attempt([&] { carriesPtx(image); });
    attempt([&] { extractPtx(image, "image"); });
    require(identityOf(makeLinkContainer({&image, 1})) == identity, "linking one input keeps its identity");
}

} // namespace microcuda
