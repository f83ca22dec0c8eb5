// What the code of a region needs from the entry point that runs it.
#pragma once

#include "codegen/kernel.h"
#include "codegen/wide/slots.h"

#include <array>

namespace microcuda::codegen {

// The lanes that run together: a warp, an aligned part of one, or a pair (see analysis/gang_size.h).
struct Gang {
    std::array<Value *, KernelArgumentCount> arguments; // the thread is the gang's first
    Value *state;                                       // see Slots
};

// How lanes wait between regions: in loops of the generated code itself, or through the driver's scheduler.
class Waiting {
public:
    virtual ~Waiting() = default;

    // The lanes of `mask` are about to wait at `call`.
    virtual void offer(CallInst &call, ArrayRef<Wide> operands, Value *mask) = 0;

    // The lanes of `mask` are through with a region and bound for the one at `entry`. That may be the last thing the
    // gang does, so the code after this call need not be reached.
    virtual void depart(BasicBlock *entry, Value *mask) = 0;

    // The result of `call`, for lanes that have waited at it.
    virtual Wide resume(CallInst &call, ArrayRef<Wide> operands, Value *mask) = 0;
};

} // namespace microcuda::codegen
