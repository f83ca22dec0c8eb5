// Per-thread IR in, machine code for whole warps out.
#pragma once

#include "pack/description.h"
#include "pack/target.h"
#include "ptx-frontend/frontend.h"

#include <string>
#include <vector>

namespace microcuda::codegen {

struct CompiledKernel {
    KernelVariant variant;
    std::string object; // a relocatable, position-independent ELF object that imports nothing
};

// Compiles one kernel for one class of block shapes; `symbol` names its entry point. Threads may call this at once.
CompiledKernel compileKernel(const ptx::Program &program, std::string_view kernel, BlockClass blocks, CpuTarget target,
                             const std::string &symbol, bool isChecked = false);

// The classes that together serve every block shape that the kernel can be launched with, fastest first.
std::vector<BlockClass> coveringBlockClasses(const ptx::Program &program, std::string_view kernel);

} // namespace microcuda::codegen
