// The last step of lowering floating-point arithmetic, taken when the registers are in SSA form.
#pragma once

namespace llvm {
class Function;
} // namespace llvm

namespace microcuda::ptx {

// Replaces every deferred FloatOperation with its code. The device library must be linked afterwards.
void finishArithmetic(llvm::Function &function);

} // namespace microcuda::ptx
