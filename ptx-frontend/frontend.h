// The front end's interface: PTX text in, a checked module and per-thread LLVM IR out.
#pragma once

#include "pack/description.h"
#include "pack/ptx_source.h"

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace microcuda::ptx {

// One or more PTX modules, checked and linked. It does not change, so threads may share it.
struct Program;

// Throws InvalidPtx or UnsupportedPtxVersion with "NAME:LINE:COLUMN: cause".
std::shared_ptr<const Program> parseProgram(std::vector<PtxSource> sources);

// The same checks, except that symbols may stay undefined, as they may until the last input of a link arrives.
void checkSources(std::vector<PtxSource> sources);

const ModuleDescription &describe(const Program &program);

// Gives a module, as thread_ir.h specifies, that holds `kernel` and all that it reaches. The cost is in proportion
// to that, not to the program. Throws NotSupported if the kernel reaches a form that we lack.
std::unique_ptr<llvm::Module> lowerKernel(const Program &program, std::string_view kernel, llvm::LLVMContext &context);

} // namespace microcuda::ptx
