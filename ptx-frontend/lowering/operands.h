// Reading and writing one scalar operand, with the conversions of manual 9.4.1.
#pragma once

#include "ptx-frontend/lowering/kernel_lowering.h"

namespace microcuda::ptx {

// For a register or a constant. A wider register is cut.
Value readScalar(FunctionLowering &function, const Operand &operand, Type type);

// For a register or the sink. A wider register gets the value extended by its own signedness.
void writeScalar(FunctionLowering &function, const Operand &operand, Value value);

} // namespace microcuda::ptx
