// NVIDIA's own libcuda.so.1, which has our name and must be told apart from us.
#pragma once

#include "libcuda/core/cuda_api.h"
#include "support/error.h"
#include "support/files.h"

namespace microcuda::nvidia {

// The owner of an ELF note near the start of every MicroCUDA libcuda.so.1.
constexpr char ownNoteName[] = "MicroCUDA";

constexpr auto noDevice = static_cast<ErrorCode>(CUDA_ERROR_NO_DEVICE);

// Finds and maps the library on first use. All of these throw noDevice if there is none.
const Path &vendorPath();
void *findVendorSymbol(const char *name); // null if this driver lacks it
void *vendorSymbol(const char *name);     // throws NotSupported instead

// Passes the vendor's failure on to the program.
inline void check(CUresult result) { require(result == CUDA_SUCCESS, result); }

std::string nameOfResult(CUresult result);

// 90 for compute capability 9.0.
uint32_t architectureOf(CUdevice device);

// That of the current context, or else the first.
CUdevice currentDevice();
inline uint32_t currentArchitecture() { return architectureOf(currentDevice()); }

} // namespace microcuda::nvidia

// The vendor's function of this name: VENDOR(cuInit)(0).
#define VENDOR(name)                                                                                                   \
    ([] {                                                                                                              \
        static const auto function = reinterpret_cast<decltype(&::name)>(::microcuda::nvidia::vendorSymbol(#name));    \
        return function;                                                                                               \
    }())
