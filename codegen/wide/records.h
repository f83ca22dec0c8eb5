// Converts between records as they lie in memory, lane after lane in one vector, and a vector for each field.
// The one vector is padded to a power of two, since LLVM moves the elements of any other one by one.
#pragma once

#include "codegen/wide/lanes.h"

namespace microcuda::codegen {

SmallVector<Value *> splitRecords(Lanes &lanes, Value *records, unsigned fields);
Value *joinRecords(Lanes &lanes, ArrayRef<Value *> fields);

// A select by a constant. Lanes that load records and then deal the fields out among themselves, as ldmatrix does,
// often end with a plain piece of what they loaded; that piece is then the result, and the shuffles fall away.
Value *mixLanes(Lanes &lanes, Constant *choices, Value *yes, Value *no);

// Small fields move several at a time, as one integer of `perWord` of them.
SmallVector<Value *> packFields(Lanes &lanes, ArrayRef<Value *> fields, unsigned perWord);
SmallVector<Value *> unpackFields(Lanes &lanes, ArrayRef<Value *> words, unsigned perWord);

} // namespace microcuda::codegen
