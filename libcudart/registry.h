// Maps the host addresses by which programs name kernels and device variables to the driver's objects.
#pragma once

#include "libcudart/runtime.h"

#include <cstddef>

namespace microcuda::runtime {

// The function in the current context. `entry` is a kernel's host stub, a cudaKernel_t or a cudaFunction_t.
CUfunction functionOf(const void *entry);

// The host stub of a registered kernel; any other function stands for itself.
void *entryOf(CUfunction function);

// The device address of `size` bytes at `offset` in a variable, which must hold them.
void *addressInSymbol(const void *symbol, size_t offset, size_t size);

// Arranges that images stay loaded when the process exits, since unloading one would wait for its kernels.
void watchForExit();

} // namespace microcuda::runtime
