// Widens loads, stores and atomic operations.
#pragma once

#include "codegen/wide/address.h"

namespace microcuda::codegen {

// A load whose lanes agree on the address, within each group of `shape`.
Wide widenUniformLoad(Lanes &lanes, LoadInst &load, const Address &address, const Shape &shape, Value *mask);

// Each lane loads or stores a record of fields of one size, which follow one another in memory. `first` is the
// instruction for the first of them.
SmallVector<Wide, 4> widenLoad(Lanes &lanes, LoadInst &first, ArrayRef<Type *> fields, const Address &address,
                               Value *mask);
void widenStore(Lanes &lanes, StoreInst &first, ArrayRef<Wide> fields, const Address &address, Value *mask);

void widenPrefetch(Lanes &lanes, const Address &address);

// An atomicrmw or a cmpxchg. `operands` are those after the address.
Wide widenAtomic(Lanes &lanes, Instruction &atomic, const Address &address, ArrayRef<Wide> operands, Value *mask);

} // namespace microcuda::codegen
