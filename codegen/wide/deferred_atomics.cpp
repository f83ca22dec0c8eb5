// A locked instruction takes some twenty cycles, and hundreds if cores contend for the line. Where nothing in the
// kernel can observe a counter after adding to it, a worker may collect its additions and make them later. It keeps
// them in a direct-mapped table, and makes one atomic operation when an entry is displaced or its blocks are done.
//
// That is exact for the integer operations whose order does not matter. Sums of floats would round differently.
#include "codegen/analysis/meetings.h"
#include "codegen/ir.h"
#include "codegen/wide/stages.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

namespace microcuda::codegen {
namespace {

constexpr unsigned entries = 1024;
constexpr const char *deferredMetadata = "mc.deferred";

bool couldWait(AtomicRMWInst *atomic) {
    return accesses(*atomic, ptx::GenericSpace) && atomic->use_empty() &&
           atomic->getOrdering() == AtomicOrdering::Monotonic && identityOf(*atomic);
}

bool mayObserve(Instruction &instruction) {
    if (addressOperand(instruction))
        return accesses(instruction, ptx::GenericSpace) && !instruction.hasMetadata(LLVMContext::MD_invariant_load) &&
               !instruction.hasMetadata(ptx::nonCoherentMetadata);
    return instruction.mayReadOrWriteMemory() && !meetingKindOf(&instruction) && !isa<IntrinsicInst>(instruction);
}

class Table {
public:
    Table(Function &function, const AtomicRMWInst &model)
        : builder(function.getContext()), operation(model.getOperation()), type(model.getType()),
          addresses(createVariable(function, ArrayType::get(builder.getInt64Ty(), entries))),
          operands(createVariable(function, ArrayType::get(type, entries))) {}

    void clear(Instruction *before) {
        forEachEntry(before, [&](Value *entry) { builder.CreateStore(vacant(), addressAt(entry)); });
    }

    void drain(Instruction *before) {
        forEachEntry(before, [&](Value *entry) { carryOut(entry); });
    }

    void defer(AtomicRMWInst &atomic) {
        builder.SetInsertPoint(&atomic);
        Value *address = builder.CreatePtrToInt(atomic.getPointerOperand(), builder.getInt64Ty());
        Value *entry = builder.CreateAnd(builder.CreateLShr(address, Log2(atomic.getAlign())), entries - 1);
        Value *isThere = builder.CreateICmpEQ(builder.CreateLoad(address->getType(), addressAt(entry)), address);
        Instruction *hit = nullptr, *miss = nullptr;
        SplitBlockAndInsertIfThenElse(isThere, atomic.getIterator(), &hit, &miss);

        builder.SetInsertPoint(hit);
        Value *earlier = builder.CreateLoad(type, operandAt(entry));
        builder.CreateStore(buildAtomicRMWValue(operation, builder, earlier, atomic.getValOperand()), operandAt(entry));
        builder.SetInsertPoint(miss);
        carryOut(entry);
        builder.SetInsertPoint(miss);
        builder.CreateStore(address, addressAt(entry));
        builder.CreateStore(atomic.getValOperand(), operandAt(entry));
        replace(&atomic, PoisonValue::get(type));
    }

private:
    Value *vacant() { return builder.getInt64(UINT64_MAX); } // no aligned address; null must still fault
    Value *addressAt(Value *entry) { return builder.CreateGEP(builder.getInt64Ty(), addresses, entry); }
    Value *operandAt(Value *entry) { return builder.CreateGEP(type, operands, entry); }

    void forEachEntry(Instruction *before, function_ref<void(Value *)> body) {
        const auto [place, entry] = SplitBlockAndInsertSimpleForLoop(builder.getInt64(entries), before->getIterator());
        builder.SetInsertPoint(place);
        body(entry);
    }

    void carryOut(Value *entry) {
        Value *address = builder.CreateLoad(builder.getInt64Ty(), addressAt(entry));
        Value *isTaken = builder.CreateICmpNE(address, vacant());
        builder.SetInsertPoint(SplitBlockAndInsertIfThen(isTaken, builder.GetInsertPoint(), /*Unreachable=*/false));
        Value *operand = builder.CreateLoad(type, operandAt(entry));
        builder.CreateAtomicRMW(operation, builder.CreateIntToPtr(address, builder.getPtrTy()), operand, {},
                                AtomicOrdering::Monotonic);
    }

    IRBuilder<> builder;
    AtomicRMWInst::BinOp operation;
    Type *type;
    AllocaInst *addresses, *operands;
};

} // namespace

void findDeferrableAtomics(Kernel &kernel) {
    Function &function = *kernel.function;
    std::vector<AtomicRMWInst *> atomics = instructionsOf<AtomicRMWInst>(function);
    erase_if(atomics, std::not_fn(couldWait));
    // A generic address may lie in a window, which by then belongs to another block.
    if (atomics.empty() || !function.getArg(SharedArgument)->use_empty() ||
        !function.getArg(LocalArgument)->use_empty())
        return;
    const auto isAlike = [&](const Instruction *other) { return other->isSameOperationAs(atomics[0]); };
    if (!all_of(atomics, isAlike))
        return;

    // What follows a barrier may follow another thread's atomic.
    df_iterator_default_set<BasicBlock *> later;
    const auto observes = [&](Instruction &next) { return mayObserve(next) && !is_contained(atomics, &next); };
    for (Instruction &start : instructions(function)) {
        if (!is_contained(atomics, &start) && !meetingKindOf(&start))
            continue;
        if (any_of(make_range(start.getIterator(), start.getParent()->end()), observes))
            return;
        for (BasicBlock *next : successors(&start.getParent()->back()))
            for (BasicBlock *block : depth_first_ext(next, later))
                if (any_of(*block, observes))
                    return;
    }
    for (AtomicRMWInst *atomic : atomics)
        atomic->setMetadata(deferredMetadata, MDNode::get(function.getContext(), {}));
}

void deferAtomics(Kernel &kernel) {
    Function &function = *kernel.function;
    std::vector<AtomicRMWInst *> atomics = instructionsOf<AtomicRMWInst>(function);
    erase_if(atomics, [](const AtomicRMWInst *atomic) { return !atomic->hasMetadata(deferredMetadata); });
    // One step of one warp is too short to be worth a table.
    if (atomics.empty() || kernel.variant.entry != KernelVariant::Entry::RunBlocks)
        return;
    Table table(function, *atomics[0]);
    table.clear(function.getEntryBlock().getTerminator());
    for (AtomicRMWInst *atomic : atomics)
        table.defer(*atomic);
    for (ReturnInst *exit : instructionsOf<ReturnInst>(function))
        table.drain(exit);
}

} // namespace microcuda::codegen
