// Parameters are reached through two pointers. A gang of many lanes hardly notices, but a lone thread would begin
// with that chain of loads every time, so they are read once, before the loops over blocks and threads.
#include "codegen/ir.h"
#include "codegen/wide/stages.h"

namespace microcuda::codegen {
namespace {

void hoist(Value *value, BasicBlock &entry) {
    auto *instruction = dyn_cast<Instruction>(value);
    if (!instruction || instruction->getParent() == &entry)
        return;
    for (Value *operand : instruction->operands())
        hoist(operand, entry);
    instruction->moveBefore(entry.getTerminator()->getIterator());
}

} // namespace

void hoistParameters(Kernel &kernel) {
    if (kernel.gangSize > 1)
        return;
    for (LoadInst *load : instructionsOf<LoadInst>(*kernel.function))
        if (readsLaunch(load))
            hoist(load, kernel.function->getEntryBlock());
}

} // namespace microcuda::codegen
