// The shape of an instruction's result, given those of its operands.
#pragma once

#include "codegen/analysis/shape.h"
#include "codegen/ir.h"

namespace microcuda::codegen {

Shape shapeOfConstant(Constant *constant, unsigned lanes, const DataLayout &layout);

// For any instruction but a phi or a collective whose lanes meet through the scheduler.
Shape shapeOfResult(Instruction &instruction, ArrayRef<Shape> operands, unsigned lanes);

// The shape that the result has in most warps, where no lane is at an edge: clamps and remainders change nothing.
Shape likelyShapeOfResult(Instruction &instruction, ArrayRef<Shape> operands, unsigned lanes);

} // namespace microcuda::codegen
