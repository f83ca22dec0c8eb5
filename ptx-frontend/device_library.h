// The device library: long semantics written as scalar C++ under library/, and embedded as target-neutral bitcode.
//
// Beside what lowerings call, it holds stand-ins for what some CPUs lack in hardware:
//
//     float mc_soft_fma_f32(float, float, float)        float mc_soft_half_to_float(uint16_t)
//     double mc_soft_fma_f64(double, double, double)    uint16_t mc_soft_float_to_half(float)
#pragma once

#include <string_view>

namespace llvm {
class Function;
class Module;
} // namespace llvm

namespace microcuda::ptx {

// Defines every library function that `module` declares, as internal and alwaysinline. Only those are decoded.
void linkDeviceLibrary(llvm::Module &module);

// The library's function `name`, linked into `module` unless it is there already.
llvm::Function *libraryFunction(llvm::Module &module, std::string_view name);

} // namespace microcuda::ptx
