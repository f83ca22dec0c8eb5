// Integer division by a divisor that is not constant, which no vector unit has.
#pragma once

#include "codegen/wide/lanes.h"

namespace microcuda::codegen {

// `opcode` is one of the four divisions and remainders. Gives a vector.
Value *divide(Lanes &lanes, unsigned opcode, const Wide &dividend, const Wide &divisor, Value *mask);

} // namespace microcuda::codegen
