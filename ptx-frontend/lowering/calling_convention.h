// How device functions call each other in per-thread IR.
//
// A parameter or result travels by value, cut into integers as wide as its alignment allows, so that inlining leaves
// no memory behind. One that is large or of unknown size travels as a pointer to the caller's .param variable. The
// pointers of results follow those of the parameters.
#pragma once

#include "ptx-frontend/lowering/kernel_lowering.h"

namespace llvm {
class FunctionType;
} // namespace llvm

namespace microcuda::ptx {

llvm::FunctionType *functionTypeOf(llvm::IRBuilderBase &builder, const Function &function);

// The callee's side: its first and last code.
void receiveArguments(FunctionLowering &function);
void returnResults(FunctionLowering &function);

// The caller's side, direct or indirect.
void emitCall(FunctionLowering &function, const Call &call);

} // namespace microcuda::ptx
