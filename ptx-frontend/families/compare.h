// Comparison, which the video instructions share with set and setp.
#pragma once

#include "ptx-frontend/value.h"

namespace microcuda::ptx {

// `relation` is a modifier such as "lt" or "equ". The operands are integers, f32 or f64.
Value compare(std::string_view relation, Value a, Value b);

} // namespace microcuda::ptx
