// A note to the checker, made once for the whole warp.
#pragma once

#include "codegen/wide/lanes.h"

namespace microcuda::codegen {

Wide widenCheckNote(Lanes &lanes, ArrayRef<Wide> operands, const Shape &shape, Value *firstThread, Value *mask);

} // namespace microcuda::codegen
