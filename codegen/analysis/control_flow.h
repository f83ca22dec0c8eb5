// The kernel's blocks in the order in which a warp runs them, and where its lanes part and meet again.
#pragma once

#include "codegen/ir.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

namespace microcuda::codegen {

// A place where lanes may go different ways: a branch, or a loop that they leave at different times.
struct Parting {
    BasicBlock *branch;              // the one that causes it
    Loop *loop;                      // null if lanes part at the branch itself
    SmallVector<BasicBlock *> ways;  // where they go
    SmallVector<BasicBlock *> apart; // run by some lanes while others wait elsewhere
    SmallVector<BasicBlock *> joins; // reached by more than one of the ways
};

bool isReducible(Function &function);

// Whether threads run straight through, with no loop, barrier or shared memory, so that blocks may be interleaved.
bool isStreaming(Function &function);

class ControlFlow {
public:
    // The function must be reducible, with its loops in simplified and LCSSA form.
    explicit ControlFlow(Function &function);

    // Each block comes after its predecessors, back edges aside, and the blocks of a loop are consecutive.
    ArrayRef<BasicBlock *> blocks() const { return order; }
    unsigned position(const BasicBlock *block) const { return positions.lookup(block); }

    // What follows if lanes disagree at the end of `branch`. Lanes that enter a block which does not `matter` are
    // forgotten. A loop is reported once: `divergentLoops` has those that were.
    SmallVector<Parting, 2> partingsAt(BasicBlock *branch, SmallPtrSetImpl<const Loop *> &divergentLoops,
                                       function_ref<bool(const BasicBlock *)> matters) const;

    Function &function;
    DominatorTree dominators;
    LoopInfo loops;

private:
    bool follow(Parting &parting, const Loop *scope, function_ref<bool(const BasicBlock *)> matters) const;

    std::vector<BasicBlock *> order;
    DenseMap<const BasicBlock *, unsigned> positions;
};

} // namespace microcuda::codegen
