// What one --param of `microcuda launch` says.
#pragma once

#include "cli/npy.h"

namespace microcuda::cli {

struct KernelArgument {
    Array values;
    bool isPointer = false; // the values go to device memory, and the kernel receives their address
};

// The forms are TYPE:VALUE, TYPE{}:VALUES, TYPE[]:VALUES, TYPE[LENGTH], TYPE[LENGTH]:VALUES, TYPE[]:@FILE and @FILE.
KernelArgument parseArgument(std::string_view text);

} // namespace microcuda::cli
