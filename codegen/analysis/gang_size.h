// Decides how many lanes run together.
#pragma once

#include "codegen/analysis/shape_analysis.h"
#include "codegen/kernel.h"

namespace microcuda::codegen {

// The blocks of an image kernel each cover a few short pieces of rows. Going along whole rows instead lets the CPU's
// prefetcher follow. A kernel that gathers or scatters is more likely to reuse its own block's lines.
bool walksRows(const ShapeAnalysis &analysis);

// The lanes are a power of two, from 1 to two warps. `warps` is the analysis for whole warps.
GangSize chooseGangSize(const ShapeAnalysis &warps, const Kernel &kernel);

} // namespace microcuda::codegen
