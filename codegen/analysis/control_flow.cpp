#include "codegen/analysis/control_flow.h"

#include "codegen/analysis/meetings.h"
#include "codegen/kernel.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>

#include <map>

namespace microcuda::codegen {

bool isReducible(Function &function) {
    ReversePostOrderTraversal<Function *> order(&function);
    return !containsIrreducibleCFG<BasicBlock *>(order, LoopInfo(DominatorTree(function)));
}

bool isStreaming(Function &function) {
    SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> backEdges;
    FindFunctionBackedges(function, backEdges);
    return backEdges.empty() && function.getArg(SharedArgument)->use_empty() &&
           none_of(instructions(function), [](Instruction &instruction) {
               return accesses(instruction, ptx::SharedSpace) || meetingKindOf(&instruction) == MeetingKind::Barrier;
           });
}

ControlFlow::ControlFlow(Function &function) : function(function), dominators(function), loops(dominators) {
    // A loop's header stands for the whole loop among the members of its parent.
    DenseMap<const Loop *, std::vector<BasicBlock *>> members;
    for (BasicBlock *block : ReversePostOrderTraversal(&function)) {
        const Loop *loop = loops.getLoopFor(block);
        members[loop].push_back(block);
        if (loops.isLoopHeader(block))
            members[loop->getParentLoop()].push_back(block);
    }
    const auto append = [&](this const auto &self, const Loop *loop) -> void {
        for (BasicBlock *block : members.at(loop)) {
            if (loops.getLoopFor(block) != loop) {
                self(loops.getLoopFor(block));
                continue;
            }
            positions[block] = order.size();
            order.push_back(block);
        }
    };
    append(nullptr);
}

// Sends a label down each way, in block order, until one block is left that all the remaining lanes are bound for.
// Returns whether some of them leave the loop `scope` before that.
bool ControlFlow::follow(Parting &parting, const Loop *scope, function_ref<bool(const BasicBlock *)> matters) const {
    std::map<unsigned, const BasicBlock *> labels; // by position
    bool leavesScope = false;
    const auto reach = [&](BasicBlock *block, const BasicBlock *label, unsigned from) {
        if (!matters(block))
            return;
        if (scope && !scope->contains(block)) {
            leavesScope = true;
        } else if (position(block) > from) {
            const auto [entry, isNew] = labels.emplace(position(block), label);
            if (!isNew && entry->second != label) {
                entry->second = block;
                parting.joins.push_back(block);
            }
        }
    };

    for (BasicBlock *way : parting.ways)
        reach(way, way, position(parting.loop ? parting.loop->getHeader() : parting.branch));
    while (labels.size() > 1) {
        const auto [at, label] = *labels.begin();
        labels.erase(labels.begin());
        parting.apart.push_back(order[at]);
        for (BasicBlock *next : successors(order[at]))
            reach(next, label, at);
    }
    return leavesScope;
}

SmallVector<Parting, 2> ControlFlow::partingsAt(BasicBlock *branch, SmallPtrSetImpl<const Loop *> &divergentLoops,
                                                function_ref<bool(const BasicBlock *)> matters) const {
    SmallVector<Parting, 2> partings = {{branch, nullptr, SmallVector<BasicBlock *>(successors(branch))}};
    Loop *scope = loops.getLoopFor(branch);
    while (follow(partings.back(), scope, matters) && divergentLoops.insert(scope).second) {
        Parting &parting = partings.emplace_back(branch, scope);
        scope->getUniqueExitBlocks(parting.ways);
        append_range(parting.apart, scope->blocks());
        scope = scope->getParentLoop();
    }
    return partings;
}

} // namespace microcuda::codegen
