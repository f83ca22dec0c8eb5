// The vector routines, which are compiled once for each CPU level.
#pragma once

#include "libcuda/sampling/sampler.h"

namespace microcuda::sampling {

template <CpuTarget target>
struct Routines {
    static Texture::Routine findPlain(const Texture &texture);
    static void sample(const Texture &texture, const Request &request);
    static Fault access(const McSurface &surface, const Request &request);
};

} // namespace microcuda::sampling
