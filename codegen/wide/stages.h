// The stages that make and refine code for whole warps.
#pragma once

#include "codegen/kernel.h"

namespace microcuda::codegen {

// Replaces the per-thread function with the entry point.
void widen(Kernel &kernel);
void deferAtomics(Kernel &kernel);
void tuneLoneThreads(Kernel &kernel);
void limitBlockSize(Kernel &kernel);

} // namespace microcuda::codegen
