// Refines a kernel that runs thread by thread. Its time goes on what a gang of many lanes hardly notices: chains of
// dependent loads, and branches that the CPU cannot predict.
#include "codegen/ir.h"
#include "codegen/passes.h"
#include "codegen/wide/stages.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>

namespace microcuda::codegen {
namespace {

// In instructions.
constexpr size_t largestFlattenedBlock = 8;
constexpr size_t largestPaddedLoop = 96; // all its trips together

constexpr int64_t prefetchBytes = 1024;

void hoist(Value *value, BasicBlock &entry) {
    auto *instruction = dyn_cast<Instruction>(value);
    if (!instruction || instruction->getParent() == &entry)
        return;
    for (Value *operand : instruction->operands())
        hoist(operand, entry);
    instruction->moveBefore(entry.getTerminator()->getIterator());
}

// Parameters are reached through two pointers, so they are read once, before the loops over blocks and threads.
void hoistParameters(Function &function) {
    for (LoadInst *load : instructionsOf<LoadInst>(function))
        if (readsLaunch(load))
            hoist(load, function.getEntryBlock());
}

// LLVM would make a branch of it again without the hint, or if the values were not integers.
Value *choose(IRBuilder<> &builder, Value *condition, Value *yes, Value *no) {
    Type *type = yes->getType();
    Type *bits = type->isFloatingPointTy() ? builder.getIntNTy(type->getScalarSizeInBits()) : type;
    auto *choice = builder.Insert(
        SelectInst::Create(condition, builder.CreateBitCast(yes, bits), builder.CreateBitCast(no, bits)));
    choice->setMetadata(LLVMContext::MD_unpredictable, MDBuilder(builder.getContext()).createUnpredictable());
    return builder.CreateBitCast(choice, type);
}

// `if (c) *p = v` becomes `*(c ? p : &spare) = v`.
void flattenStore(StoreInst &store) {
    BasicBlock *block = store.getParent();
    BasicBlock *before = block->getSinglePredecessor();
    auto *branch = before ? dyn_cast<BranchInst>(before->getTerminator()) : nullptr;
    const auto isHarmless = [&](Instruction &other) {
        return &other == &store || isSafeToSpeculativelyExecute(&other);
    };
    if (!store.isSimple() || !branch || !is_contained(branch->successors(), block->getSingleSuccessor()) ||
        block->size() > largestFlattenedBlock || !all_of(drop_end(*block), isHarmless))
        return;

    AllocaInst *spare = createVariable(*block->getParent(), store.getValueOperand()->getType());
    spare->setAlignment(std::max(spare->getAlign(), store.getAlign()));
    before->splice(branch->getIterator(), block, block->begin(), block->getTerminator()->getIterator());
    std::array<Value *, 2> targets = {spare, spare};
    targets[branch->getSuccessor(0) == block ? 0 : 1] = store.getPointerOperand();
    IRBuilder<> builder(&store);
    store.setOperand(StoreInst::getPointerOperandIndex(),
                     choose(builder, branch->getCondition(), targets[0], targets[1]));
}

// nvcc puts a loop of up to three trips before each loop that it unrolls. If such a loop only reads, it can always
// make the most trips, by repeating its last.
void padLoop(BasicBlock &body, unsigned trips) {
    auto *branch = cast<BranchInst>(body.getTerminator());
    const bool repeatsIfTrue = branch->getSuccessor(0) == &body;
    IRBuilder<> builder(branch);
    for (PHINode &phi : body.phis()) {
        Value *next = phi.getIncomingValueForBlock(&body);
        phi.setIncomingValueForBlock(
            &body, choose(builder, branch->getCondition(), repeatsIfTrue ? next : &phi, repeatsIfTrue ? &phi : next));
    }
    PHINode *left = PHINode::Create(builder.getInt32Ty(), 2, "", body.begin());
    Value *rest = builder.CreateSub(left, builder.getInt32(1));
    for (BasicBlock *source : predecessors(&body))
        left->addIncoming(source == &body ? rest : builder.getInt32(trips), source);
    branch->setCondition(repeatsIfTrue ? builder.CreateIsNotNull(rest) : builder.CreateIsNull(rest));
}

// Threads that each walk a piece of an array make one long stream, but every mispredicted exit interrupts it.
void prefetchStreams(const Loop &loop, ScalarEvolution &evolution) {
    IRBuilder<> builder(loop.getLoopPreheader()->getTerminator());
    for (PHINode &phi : loop.getHeader()->phis()) {
        const auto isRead = [&](Instruction &load) {
            return isa<LoadInst>(load) && splitDisplacement(*addressOperand(load)).value == &phi;
        };
        if (any_of(loop.blocks(), [&](BasicBlock *block) { return any_of(*block, isRead); }) &&
            isa<SCEVAddRecExpr>(evolution.getSCEV(&phi))) {
            Value *start = phi.getIncomingValueForBlock(builder.GetInsertBlock());
            Value *ahead = offsetBy(builder, builder.CreateBitOrPointerCast(start, builder.getPtrTy()), prefetchBytes);
            createPrefetch(builder, ahead, /*isWantedSoon=*/true);
        }
    }
}

void tuneLoops(Function &function) {
    DominatorTree dominators(function);
    LoopInfo loops(dominators);
    const TargetLibraryInfoImpl noLibrary(Triple{});
    TargetLibraryInfo library(noLibrary);
    AssumptionCache assumptions(function);
    ScalarEvolution evolution(function, library, assumptions, dominators, loops);
    for (const Loop *loop : loops.getLoopsInPreorder()) {
        BasicBlock &body = *loop->getHeader();
        const unsigned trips = evolution.getSmallConstantMaxTripCount(loop);
        const bool onlyReads =
            all_of(body, [](Instruction &each) { return !each.mayHaveSideEffects() || isPrefetch(each); });
        if (loop->getNumBlocks() == 1 && isa<BranchInst>(body.getTerminator()) && onlyReads && trips > 1 &&
            trips <= largestPaddedLoop / body.size()) {
            evolution.forgetLoop(loop);
            padLoop(body, trips);
        } else if (loop->isInnermost() && loop->getLoopPreheader()) {
            prefetchStreams(*loop, evolution);
        }
    }
}

} // namespace

void tuneLoneThreads(Kernel &kernel) {
    if (kernel.gangSize > 1)
        return;
    Function &function = *kernel.function;
    hoistParameters(function);
    for (StoreInst *store : instructionsOf<StoreInst>(function))
        flattenStore(*store);
    runPasses(function, "simplifycfg,loop-simplify", &kernel.machine);
    tuneLoops(function);
}

} // namespace microcuda::codegen
