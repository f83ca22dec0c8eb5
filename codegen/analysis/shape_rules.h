// The shape of an instruction's result, given those of its operands.
#pragma once

#include "codegen/analysis/shape.h"
#include "codegen/ir.h"

namespace microcuda::codegen {

// Widening holds a pointer as an integer of its size.
Type *withoutPointers(Type *type, const DataLayout &layout);

// The opcode that the rules and widening go by: an `or` of disjoint bits is an `add`, and pointer casts are
// `zext`, `trunc` or, if they keep the width, `freeze`.
unsigned effectiveOpcode(const Instruction &instruction);

Shape shapeOfConstant(Constant *constant, unsigned lanes, const DataLayout &layout);

// For any instruction but a phi or a collective whose lanes meet through the scheduler.
Shape shapeOfResult(Instruction &instruction, ArrayRef<Shape> operands, unsigned lanes);

} // namespace microcuda::codegen
