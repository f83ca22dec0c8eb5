// How much of the machine this process may use, as its affinity mask and its control groups have it.
#pragma once

#include "support/files.h"

#include <cstdint>

namespace microcuda {

// The processors in the affinity mask, or the CPU quota rounded up if that is less.
unsigned usableCores();

// Physical memory, or the control groups' limit if that is less.
uint64_t usableMemoryBytes();

// A new thread inherits its creator's mask, which an OpenMP or MPI library may have narrowed to one core. This gives
// the calling thread the mask that usableCores() counts: the main thread's.
void adoptProcessAffinity();

// The tightest limits of the process's control groups and their ancestors, in either version of the interface.
struct GroupLimits {
    uint64_t cores = UINT64_MAX;
    uint64_t memoryBytes = UINT64_MAX;
};
GroupLimits groupLimits(const Path &membership = "/proc/self/cgroup", const Path &mounts = "/sys/fs/cgroup");

} // namespace microcuda
