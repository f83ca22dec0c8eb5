// A module's code for a GPU target: cubins from NVIDIA's ptxas, or the PTX itself.
#pragma once

#include "pack/gpu_target.h"
#include "pack/image.h"
#include "support/files.h"

namespace microcuda::builder {

// Throws CompilerNotFound if `ptxas` does not run.
std::string versionOfPtxas(const Path &ptxas);

// Several sources give a link container, with one part for each. Throws InvalidPtx with the assembler's message.
std::string makeGpuCode(std::span<const PtxSource> sources, GpuTarget target, const Path &ptxas);

} // namespace microcuda::builder
