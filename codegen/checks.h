// How the `insert-checks` stage tells the driver's checker what a thread does; see pack/check_abi.h.
#pragma once

#include "codegen/kernel.h"

#include <llvm/IR/Instructions.h>

namespace microcuda::codegen {

// i1 (ptr site, i64 value, i64 scalar): whether the thread may go on. Lanes that give the same value get the same
// answer.
constexpr const char *checkNoteName = "check.note";

inline bool isCheckNote(const llvm::Value *value) {
    const auto *call = llvm::dyn_cast<llvm::CallInst>(value);
    return call && call->getCalledOperand()->getName() == checkNoteName;
}

// Does nothing unless the front end has marked the module.
void insertChecks(Kernel &kernel);

} // namespace microcuda::codegen
