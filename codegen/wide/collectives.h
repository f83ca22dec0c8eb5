// Widens the operations in which the lanes of a warp see one another's values.
#pragma once

#include "codegen/wide/lanes.h"

namespace microcuda::codegen {

// `operands` are the call's own if its lanes are all at hand, and `present` is then `mask`. For lanes that met through
// the scheduler, the members and the value are what it handed back, and `present` is full.
Wide widenCollective(Lanes &lanes, CallInst &call, ArrayRef<Wide> operands, const Shape &shape, Value *present,
                     Value *mask);

// Each lane's `value` from the lane that `source` names.
Wide permute(Lanes &lanes, const Wide &value, const Wide &source, const Shape &shape, Value *mask);

} // namespace microcuda::codegen
