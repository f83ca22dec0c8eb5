// Decides how many lanes run together.
#pragma once

#include "codegen/analysis/shape_analysis.h"
#include "pack/target.h"

namespace microcuda::codegen {

// A power of two, from 1 to a whole warp. `warps` is the analysis for whole warps.
unsigned chooseGangSize(const ShapeAnalysis &warps, CpuTarget target);

} // namespace microcuda::codegen
