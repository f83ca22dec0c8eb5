// Where the lanes of a load, store or atomic operation go.
#pragma once

#include "codegen/wide/lanes.h"

namespace microcuda::codegen {

// The most bytes that each lane moves in one access, all its fields together.
constexpr unsigned maxRecordBytes = Lanes::scratchBytes / McWarpSize;

struct Address {
    Wide value;
    int64_t displacement;
    // Where a shared or local address counts from; null for a generic one. Only the thread that runs the block
    // touches such memory, and it has margins, so idle lanes may read it and write back what they read.
    Value *window;
    Shape likely; // see ShapeAnalysis::likelyShapeOf

    // The pointer for one lane's `number`, which may also be a vector of them.
    Value *pointer(Lanes &lanes, Value *number, int64_t offset = 0) const;

    // For a group of lanes that may have no active one, and whose `base` then means nothing: a pointer from which
    // the bytes at `offset` can be read in either case, and in a window also written back.
    Value *harmlessPointer(Lanes &lanes, Value *base, Value *activeLanes, int64_t offset = 0) const;

    // This address with its likely shape, and the condition under which all lanes do have that.
    struct Guess;
    std::optional<Guess> guess(Lanes &lanes) const;
};

struct Address::Guess {
    Address address;
    Value *holds;
};

} // namespace microcuda::codegen
