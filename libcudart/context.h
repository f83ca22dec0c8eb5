// The runtime works in whichever context is current, and makes a device's primary context current when none is.
#pragma once

#include "libcudart/runtime.h"

namespace microcuda::runtime {

// Null if the thread has none.
CUcontext currentContext();

// The device of the current context or, without one, the device that the thread would use.
CUdevice currentDevice();

CUdevice deviceAt(int ordinal);

// Starts the context if it is not running.
CUcontext primaryContext(int ordinal);

} // namespace microcuda::runtime
