#pragma once

#include "codegen/wide/warp.h"

namespace microcuda::codegen {

// Emits the code that takes the lanes of `mask` through the region at `entry`. Lanes that have not departed for
// another region by its end have exited.
void emitRegion(const ShapeAnalysis &analysis, Lanes &lanes, Slots &slots, const Warp &warp, Waiting &waiting,
                BasicBlock *entry, Value *mask);

} // namespace microcuda::codegen
