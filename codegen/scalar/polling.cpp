// A loop that waits for another thread would spin for ever if that thread shared its warp or its worker. This finds
// the loops that may be waiting, and makes each trip round them yield.
//
// A loop may be waiting if it observes other threads or the clock, and what it reads can decide when it ends.
#include "codegen/ir.h"
#include "codegen/scalar/stages.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace microcuda::codegen {
namespace {

bool observesOthers(const Instruction &instruction) {
    if (const auto *call = dyn_cast<CallInst>(&instruction))
        return call->hasFnAttr(oncePerWarpAttribute) ||
               (!call->use_empty() && call->mayReadFromMemory() && call->getCalledFunction() &&
                !call->getCalledFunction()->isDeclaration());
    // After a fence, plain loads see what is new too.
    return isa<FenceInst>(instruction) || (instruction.isAtomic() && !instruction.use_empty());
}

const Value *withoutCasts(const Value *value) {
    while (isa<CastInst, FreezeInst>(value))
        value = cast<Instruction>(value)->getOperand(0);
    return value;
}

bool isField(const Value *value, const AtomicCmpXchgInst &swap, unsigned index) {
    const auto *field = dyn_cast<ExtractValueInst>(withoutCasts(value));
    return field && field->getAggregateOperand() == &swap && field->getIndices()[0] == index;
}

// The usual way to build an atomic operation: try again, expecting what was found, until the swap succeeds. One lane
// succeeds in each trip with no help from other threads.
bool isLockFreeRetry(const Loop &loop, const Instruction &observer) {
    const auto *swap = dyn_cast<AtomicCmpXchgInst>(&observer);
    const auto *expected = swap ? dyn_cast<PHINode>(withoutCasts(swap->getCompareOperand())) : nullptr;
    const auto *branch = cast<BranchInst>(loop.getLoopLatch()->getTerminator());
    if (!expected || expected->getParent() != loop.getHeader() || !branch->isConditional() ||
        !isField(expected->getIncomingValueForBlock(loop.getLoopLatch()), *swap, 0))
        return false;

    const bool leavesIfTrue = !loop.contains(branch->getSuccessor(0));
    const auto *comparison = dyn_cast<ICmpInst>(branch->getCondition());
    if (!comparison)
        return leavesIfTrue && isField(branch->getCondition(), *swap, 1);
    return comparison->getPredicate() == (leavesIfTrue ? ICmpInst::ICMP_EQ : ICmpInst::ICMP_NE) &&
           any_of(comparison->operands(), [&](const Value *value) { return isField(value, *swap, 0); }) &&
           any_of(comparison->operands(), [&](const Value *value) { return withoutCasts(value) == expected; });
}

// Whether the loop's exits depend only on arithmetic that every trip does alike.
bool isCounted(const Loop &loop, const DominatorTree &dominators) {
    SmallVector<BasicBlock *> exiting;
    loop.getExitingBlocks(exiting);
    SmallVector<const Value *> pending;
    for (BasicBlock *block : exiting) {
        if (!dominators.dominates(block, loop.getLoopLatch()))
            return false;
        pending.push_back(block->getTerminator());
    }
    SmallPtrSet<const Value *, 16> seen;
    while (!pending.empty()) {
        const auto *value = dyn_cast<Instruction>(pending.pop_back_val());
        if (!value || !loop.contains(value) || !seen.insert(value).second)
            continue;
        if (value->mayReadFromMemory() && !value->hasMetadata(LLVMContext::MD_invariant_load))
            return false;
        if (isa<PHINode>(value) && value->getParent() != loop.getHeader())
            return false;
        append_range(pending, value->operands());
    }
    return true;
}

bool mayWait(const Loop &loop, const DominatorTree &dominators) {
    if (loop.hasNoExitBlocks())
        return true; // only a fault or the end of the context stops it, and the driver needs a turn to see those
    SmallVector<const Instruction *> observers;
    for (const BasicBlock *block : loop.blocks())
        for (const Instruction &instruction : *block)
            if (observesOthers(instruction))
                observers.push_back(&instruction);
    if (observers.empty() || (observers.size() == 1 && isLockFreeRetry(loop, *observers[0])))
        return false;
    return !isCounted(loop, dominators);
}

} // namespace

void yieldInPollingLoops(Kernel &kernel) {
    DominatorTree dominators(*kernel.function);
    LoopInfo loops(dominators);
    for (Loop *loop : loops.getLoopsInPreorder()) {
        if (!mayWait(*loop, dominators))
            continue;
        BasicBlock *again = SplitEdge(loop->getLoopLatch(), loop->getHeader(), &dominators, &loops);
        IRBuilder<> builder(again->getTerminator());
        ptx::callPrimitive(builder, Primitive::Yield, {});
    }
}

} // namespace microcuda::codegen
