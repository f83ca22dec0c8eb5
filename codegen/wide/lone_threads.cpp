// Refines a kernel that runs thread by thread. Its time goes on what a gang of many lanes hardly notices: chains of
// dependent loads, and branches that the CPU cannot predict.
#include "codegen/ir.h"
#include "codegen/passes.h"
#include "codegen/wide/stages.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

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
void padLoop(const Loop &loop, ScalarEvolution &evolution) {
    BasicBlock &body = *loop.getHeader();
    const unsigned trips = evolution.getSmallConstantMaxTripCount(&loop);
    SCEVExpander expander(evolution, "");
    const SCEV *repeats = evolution.getBackedgeTakenCount(&loop);
    Value *last = expander.expandCodeFor(repeats, nullptr, loop.getLoopPreheader()->getTerminator());

    auto *branch = cast<BranchInst>(body.getTerminator());
    IRBuilder<> builder(branch);
    PHINode *trip = PHINode::Create(last->getType(), 2, "", body.begin());
    Value *nextTrip = builder.CreateAdd(trip, ConstantInt::get(trip->getType(), 1));
    trip->addIncoming(Constant::getNullValue(trip->getType()), loop.getLoopPreheader());
    trip->addIncoming(nextTrip, &body);
    Value *isEarly = builder.CreateICmpULT(trip, last);
    const SCEV *repeated = evolution.getUnknown(builder.CreateBinaryIntrinsic(Intrinsic::umin, nextTrip, last));

    // Counters and pointers come from the trip's number, so that no trip's loads wait for the trip before.
    const auto nextOf = [&](PHINode &phi) {
        const SCEV *value = evolution.isSCEVable(phi.getType()) ? evolution.getSCEV(&phi) : nullptr;
        const auto *series = dyn_cast_or_null<SCEVAddRecExpr>(value);
        if (series && series->getLoop() == &loop && expander.isSafeToExpand(series))
            return expander.expandCodeFor(series->evaluateAtIteration(repeated, evolution), phi.getType(), branch);
        return choose(builder, isEarly, phi.getIncomingValueForBlock(&body), &phi);
    };
    const auto variables = to_vector(make_pointer_range(drop_begin(body.phis())));
    const auto nextValues = map_to_vector(variables, [&](PHINode *phi) { return nextOf(*phi); });
    for (const auto [phi, next] : zip(variables, nextValues))
        phi->setIncomingValueForBlock(&body, next);
    branch->setCondition(builder.CreateICmp(branch->getSuccessor(0) == &body ? CmpInst::ICMP_NE : CmpInst::ICMP_EQ,
                                            trip, ConstantInt::get(trip->getType(), trips - 1)));
    evolution.forgetLoop(&loop);
}

bool isWorthPadding(const Loop &loop, ScalarEvolution &evolution) {
    BasicBlock &body = *loop.getHeader();
    const unsigned trips = evolution.getSmallConstantMaxTripCount(&loop);
    const SCEV *repeats = evolution.getBackedgeTakenCount(&loop);
    return loop.getNumBlocks() == 1 && isa<BranchInst>(body.getTerminator()) && trips > 1 &&
           trips <= largestPaddedLoop / body.size() &&
           all_of(body, [](Instruction &each) { return !each.mayHaveSideEffects() || isPrefetch(each); }) &&
           !isa<SCEVCouldNotCompute>(repeats) && SCEVExpander(evolution, "").isSafeToExpand(repeats);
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
        if (!loop->isInnermost() || !loop->getLoopPreheader())
            continue;
        if (isWorthPadding(*loop, evolution))
            padLoop(*loop, evolution);
        else
            prefetchStreams(*loop, evolution);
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
    // With their final values worked out beforehand, what follows a loop need not wait for its counters.
    runPasses(function, "simplifycfg,instcombine<no-verify-fixpoint>,correlated-propagation,loop(indvars),adce",
              &kernel.machine);
    tuneLoops(function);
    runPasses(function, "loop(loop-unroll-full),early-cse,adce,simplifycfg", &kernel.machine);
}

} // namespace microcuda::codegen
