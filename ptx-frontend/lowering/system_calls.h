// The external functions that the driver defines for every module: printf's, the heap's and assert's.
#pragma once

#include "ptx-frontend/program.h"

namespace llvm {
class Function;
} // namespace llvm

namespace microcuda::ptx {

// Gives a body to a function whose parameters travel as calling_convention.h says.
using SystemCall = void (*)(llvm::Function &);

// Null unless both the name and the signature are a system call's.
SystemCall systemCallFor(const Function &function);

} // namespace microcuda::ptx
