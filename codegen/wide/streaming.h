// An ordinary store first reads its line from memory. Output that is too large to stay in the caches anyway is
// written round them instead, which saves a kernel that only moves data about a quarter of its time.
#pragma once

#include "codegen/wide/lanes.h"

namespace microcuda::codegen {

// Sets Lanes::bypassesCaches, if `thread` is a kernel that may. `threads` counts those of the whole grid, as an i64.
void decideOnBypass(Lanes &lanes, Function &thread, Value *threads);

// A store to global memory by all the lanes that `vector` is from.
void storeOutput(Lanes &lanes, Value *vector, Value *pointer, Align alignment);

// Such stores are in no order with others until this.
void finishBypass(Lanes &lanes);

} // namespace microcuda::codegen
