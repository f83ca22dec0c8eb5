// Integer operations that several families share.
#pragma once

#include "ptx-frontend/value.h"

namespace microcuda::ptx {

// The upper half of the double-width product.
Value multiplyHigh(Value a, Value b);

Value absoluteDifference(Value a, Value b);

// Limits `x` to the range of the integer type `range`. The result keeps the type of `x`.
Value clampTo(Type range, Value x);

} // namespace microcuda::ptx
