// Fuses mul with add or sub where neither has a rounding suffix, by the rule in docs/arithmetic.md.
#pragma once

namespace llvm {
class Function;
} // namespace llvm

namespace microcuda::ptx {

// Works on deferred FloatOperations, in SSA form.
void fuseMultiplyAdds(llvm::Function &function);

} // namespace microcuda::ptx
