// How much of the host the device may use.
#pragma once

#include <cstddef>
#include <functional>

namespace microcuda::cpu {

// How many threads run kernels at once: MICROCUDA_THREADS, or else what the affinity mask and the cgroup allow.
unsigned threadCount();

// Physical memory, or the cgroup's limit if that is lower.
size_t memoryBytes();

// Starts a detached thread with a stack large enough for kernels. It takes none of the host's asynchronous signals.
void startThread(const char *name, std::function<void()> body);

// Whether kernels fit on what is left of the calling thread's stack.
bool hasStackForKernels();

} // namespace microcuda::cpu
