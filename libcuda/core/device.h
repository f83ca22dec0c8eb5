// The one device: compute capability 8.9, with the host's cores and memory behind it.
#pragma once

#include "libcuda/core/cuda_api.h"

#include <cstdint>

namespace microcuda::device {

constexpr int driverVersion = 13000;
constexpr int capability = 89;

constexpr uint32_t maxThreadsPerBlock = 1024;
constexpr uint32_t maxBlockDepth = 64;
constexpr uint32_t maxGridWidth = INT32_MAX;
constexpr uint32_t maxGridHeight = 65535; // and depth
constexpr uint32_t sharedBytesPerBlock = 48 * 1024;
constexpr uint32_t optInSharedBytesPerBlock = 99 * 1024;
constexpr uint32_t reservedSharedBytesPerBlock = 1024;
constexpr uint32_t sharedBytesPerMultiprocessor = 100 * 1024;
constexpr uint32_t threadsPerMultiprocessor = 1536;
constexpr uint32_t blocksPerMultiprocessor = 24;
constexpr size_t maxLocalBytesPerThread = size_t{512} * 1024;
constexpr size_t maxPitch = INT32_MAX;
constexpr int leastPriority = 0;
constexpr int greatestPriority = -5;

// At least 16, since programs size their cooperative grids by it and some refuse to run on fewer.
uint32_t multiprocessors();

int attribute(CUdevice_attribute which);

inline void check(CUdevice device, CUresult code = CUDA_ERROR_INVALID_DEVICE) { require(device == 0, code); }

// Accepts the device and the host, which is NUMA node 0.
void checkLocation(CUmemLocation location, CUresult noSuchDevice = CUDA_ERROR_INVALID_VALUE);

// Rejects the call if a kernel has faulted.
void checkHealth();

} // namespace microcuda::device
