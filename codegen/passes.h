// LLVM's own passes and back ends, behind a header that is quick to compile.
#pragma once

#include "pack/target.h"

#include <memory>
#include <string>
#include <string_view>

namespace llvm {
class Function;
class Module;
class TargetMachine;
} // namespace llvm

namespace microcuda::codegen {

// `passes` is a function pipeline in the notation of `opt -passes`. Without a machine, they assume no CPU.
void runPasses(llvm::Function &function, std::string_view passes, llvm::TargetMachine *machine = nullptr);

std::unique_ptr<llvm::TargetMachine> createMachine(CpuTarget target);

std::string emitObject(llvm::Module &module, llvm::TargetMachine &machine);

} // namespace microcuda::codegen
