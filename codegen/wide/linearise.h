#pragma once

#include "codegen/wide/gang.h"

namespace microcuda::codegen {

// Emits the code that takes the lanes of `mask` through the region at `entry`. Lanes that have not departed for
// another region by its end have exited.
void emitRegion(const ShapeAnalysis &analysis, Lanes &lanes, Slots &slots, const Gang &gang, Waiting &waiting,
                BasicBlock *entry, Value *mask);

} // namespace microcuda::codegen
