// Decides how many lanes run together.
#pragma once

#include "codegen/analysis/shape_analysis.h"
#include "codegen/kernel.h"

namespace microcuda::codegen {

// A power of two, from 1 to two warps. `warps` is the analysis for whole warps.
unsigned chooseGangSize(const ShapeAnalysis &warps, const Kernel &kernel);

} // namespace microcuda::codegen
