// How the `insert-checks` stage tells the driver's checker what a thread does; see pack/check_abi.h.
#pragma once

#include "codegen/kernel.h"

#include <llvm/IR/Instructions.h>

namespace microcuda::codegen {

// i1 (i32 constant site, i32 or i64 value, i64 qualifier): whether the thread may go on. Lanes that give the same
// operands get the same answer. The name ends with the value's type.
constexpr const char *checkNotePrefix = "check.note.";
constexpr const char *checkCatalogueName = "check.catalogue";

inline bool isCheckNote(const llvm::Value *value) {
    const auto *call = llvm::dyn_cast<llvm::CallInst>(value);
    return call && call->getCalledOperand()->getName().starts_with(checkNotePrefix);
}

// Does nothing unless the front end has marked the module.
void insertChecks(Kernel &kernel);

} // namespace microcuda::codegen
