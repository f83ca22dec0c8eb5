// Widens the instructions that only compute, and calls.
#pragma once

#include "codegen/wide/lanes.h"

namespace microcuda::codegen {

// `operands` are all the instruction's, a callee included; `shape` is what the analysis found for the result.
Wide widenOperation(Lanes &lanes, Instruction &instruction, ArrayRef<Wide> operands, const Shape &shape, Value *mask);

// A call of a driver service or of a function that stayed scalar.
Wide widenCall(Lanes &lanes, CallInst &call, ArrayRef<Wide> operands, const Shape &shape, Value *mask);

Wide widenMatrixProduct(Lanes &lanes, CallInst &call, ArrayRef<Wide> operands);
Wide widenImageCall(Lanes &lanes, CallInst &call, ArrayRef<Wide> operands, Value *mask);

} // namespace microcuda::codegen
