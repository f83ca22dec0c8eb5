// A GPU hides the latency of memory behind other warps. A CPU relies on its prefetcher, which loses track when warps
// take turns at short pieces of many rows, or stride through a grid. A worker runs neighbouring blocks one after the
// other, so here each access asks for the lines that it will touch a little further on. A streaming kernel is
// walked along rows, which the CPU follows only once they are under way, so there that is the block below.
//
// How far on those lie is found by evaluating the address for the first thread of blocks 0 and 1. If that is wrong
// for other threads, a prefetch is wasted and nothing else.
#include "codegen/analysis/control_flow.h"
#include "codegen/ir.h"
#include "codegen/passes.h"
#include "codegen/scalar/stages.h"

#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>

#include <bitset>

namespace microcuda::codegen {
namespace {

constexpr unsigned maxAddressDepth = 24;
constexpr int64_t nearBytes = 64;  // accesses this close together share a prefetch
constexpr int64_t blocksAhead = 2; // a small block is over too soon, and its halo already lies in the next

using ArgumentSet = std::bitset<KernelArgumentCount>;

// Copies the arithmetic behind a value into the entry block, for the first thread and first trips of one block: the
// first, or its neighbour along `axis`.
class FirstThread {
public:
    struct Result {
        Value *value = nullptr; // null if it cannot be known there
        ArgumentSet arguments;  // those that it depends on
    };

    FirstThread(Function &function, const LoopInfo &loops, std::optional<KernelArgument> axis)
        : function(function), loops(loops), axis(axis) {}

    Result evaluate(Value *value, unsigned depth = 0) {
        if (auto *argument = dyn_cast<Argument>(value)) {
            const unsigned number = argument->getArgNo();
            if (number >= ThreadArgument)
                value = ConstantInt::get(value->getType(), number == axis ? 1 : 0);
            return {value, ArgumentSet().set(number)};
        }
        auto *instruction = dyn_cast<Instruction>(value);
        if (!instruction)
            return {value};
        if (!results.contains(value)) {
            const Result result = depth < maxAddressDepth ? copy(*instruction, depth + 1) : Result();
            results[value] = result;
        }
        return results[value];
    }

private:
    Result copy(Instruction &original, unsigned depth) {
        if (auto *phi = dyn_cast<PHINode>(&original)) {
            const Loop *loop = loops.isLoopHeader(phi->getParent()) ? loops.getLoopFor(phi->getParent()) : nullptr;
            return evaluate(loop ? phi->getIncomingValueForBlock(loop->getLoopPreheader()) : phi->getIncomingValue(0),
                            depth);
        }
        if (!readsLaunch(&original) && original.mayReadFromMemory())
            return {};
        ArgumentSet arguments;
        SmallVector<Value *> operands;
        for (Value *operand : original.operands()) {
            const Result result = evaluate(operand, depth);
            if (!result.value)
                return {};
            operands.push_back(result.value);
            arguments |= result.arguments;
        }
        if (Value *simpler = simplifyInstructionWithOperands(&original, operands, original.getDataLayout()))
            return {simpler, arguments};
        if (!readsLaunch(&original) && !isSafeToSpeculativelyExecute(&original))
            return {};
        Instruction *clone = original.clone();
        clone->dropPoisonGeneratingAnnotations();
        for (auto [use, operand] : zip(clone->operands(), operands))
            use.set(operand);
        clone->insertBefore(function.getEntryBlock().getTerminator()->getIterator());
        return {clone, arguments};
    }

    Function &function;
    const LoopInfo &loops;
    std::optional<KernelArgument> axis;
    DenseMap<Value *, Result> results;
};

} // namespace

void prefetchNextBlock(Kernel &kernel) {
    Function &function = *kernel.function;
    const bool walksRows = isStreaming(function);
    if (walksRows && function.getArg(BlockYArgument)->use_empty())
        return; // the CPU can follow one long row
    BasicBlock &entry = function.getEntryBlock();
    entry.splitBasicBlock(entry.begin());
    const LoopInfo loops{DominatorTree(function)};

    // What does not depend on each coordinate of the block is shared with other blocks, and likely to be cached.
    ArgumentSet coordinates;
    for (const unsigned number : {BlockXArgument, BlockYArgument, BlockZArgument})
        coordinates[number] = number == BlockXArgument || !function.getArg(number)->use_empty();

    FirstThread here(function, loops, std::nullopt);
    FirstThread next(function, loops, walksRows ? BlockYArgument : BlockXArgument);
    DenseMap<std::pair<const BasicBlock *, const Value *>, int64_t> lastPrefetched;
    for (Instruction *access : instructionsOf(function)) {
        Value *address = getLoadStorePointerOperand(access);
        if (!address || access->isAtomic() || address->getType()->getPointerAddressSpace() != ptx::GenericSpace)
            continue;
        if (walksRows && isa<StoreInst>(access))
            continue; // it may be going round the caches
        const FirstThread::Result first = here.evaluate(address);
        Value *second = next.evaluate(address).value;
        if (!first.value || !second || (first.arguments & coordinates) != coordinates ||
            !first.arguments[ThreadArgument])
            continue;

        const auto [base, displacement] = splitDisplacement(address);
        const auto [last, isFirst] = lastPrefetched.try_emplace({access->getParent(), base}, displacement);
        if (!isFirst && std::abs(displacement - last->second) < nearBytes)
            continue;
        last->second = displacement;

        IRBuilder<> builder(entry.getTerminator());
        Value *distance = builder.CreatePtrDiff(builder.getInt8Ty(), second, first.value);
        if (!walksRows)
            distance = builder.CreateMul(distance, builder.getInt64(blocksAhead));
        builder.SetInsertPoint(access);
        createPrefetch(builder, builder.CreatePtrAdd(address, distance));
    }
    if (!lastPrefetched.empty())
        runPasses(function, "early-cse,instcombine<no-verify-fixpoint>,early-cse,unreachableblockelim");
}

} // namespace microcuda::codegen
