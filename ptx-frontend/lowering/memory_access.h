// Accesses that are stronger than weak, in the terms of the memory consistency model (manual 8).
#pragma once

#include "ptx-frontend/emitter.h"

namespace llvm {
enum class AtomicOrdering : unsigned;
} // namespace llvm

namespace microcuda::ptx {

// The order that the instruction's modifiers ask for, or `unstated` if there is none.
llvm::AtomicOrdering orderOf(const Instruction &instruction, llvm::AtomicOrdering unstated);

// A Form::check for the rows that have an operand `policy`.
const char *checkCachePolicy(const Instruction &instruction);

Value loadAtomically(Emitter &op, Type type, Pointer pointer, llvm::AtomicOrdering order);
void storeAtomically(Emitter &op, Value value, Pointer pointer, llvm::AtomicOrdering order);

// Replaces what `pointer` holds with `update(old, operand)`, and gives the old value. `name` tells updates apart.
Value updateAtomically(Emitter &op, Pointer pointer, Value operand, std::string_view name,
                       Value (*update)(Value old, Value operand));

// Whether a generic pointer lies in the shared or the local window.
Value pointsInto(Emitter &op, Pointer pointer, StateSpace window);

} // namespace microcuda::ptx
