// Where the lanes of a load, store or atomic operation go.
#pragma once

#include "codegen/wide/lanes.h"

namespace microcuda::codegen {

struct Address {
    Wide value;
    int64_t displacement;
    // Where a shared or local address counts from; null for a generic one. Only the thread that runs the block
    // touches such memory, and it has margins, so idle lanes may read it and write back what they read.
    Value *window;
    Shape likely; // see ShapeAnalysis::likelyShapeOf

    // The pointer for one lane's `number`, which may also be a vector of them.
    Value *pointer(Lanes &lanes, Value *number, int64_t offset = 0) const;

    // This address with its likely shape, and the condition under which all 32 lanes do have that.
    struct Guess;
    std::optional<Guess> guess(Lanes &lanes) const;
};

struct Address::Guess {
    Address address;
    Value *holds;
};

} // namespace microcuda::codegen
