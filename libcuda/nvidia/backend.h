// Whether this process runs on the CPU or on an NVIDIA GPU. The library and `microcuda info` both ask here.
#pragma once

#include <cstdint>
#include <string>

namespace microcuda::nvidia {

struct Backend {
    enum class Kind : uint8_t { Cpu, Nvidia, Unusable };

    Kind kind;
    std::string reason;
};

// Chosen on first use, for the life of the process. Only `auto` initialises the vendor's driver to choose.
const Backend &backend();

// Initialises the vendor's driver and names its first device. Throws if that cannot run the pack, or anything.
std::string describeUsableGpu();

} // namespace microcuda::nvidia
