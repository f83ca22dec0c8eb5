// A locked instruction takes some twenty cycles, and hundreds if cores contend for the line. In a kernel that only
// adds to its counters, and orders nothing with fences, a worker collects the additions in a direct-mapped table. It
// makes one atomic operation when an entry is displaced or its blocks are done.
//
// A plain access could still see the delay, so each is compared with the range of the addresses in the table. One
// that falls inside empties the table, and from then on atomics are made at once.
//
// This is exact for the integer operations whose order does not matter. Sums of floats would round differently.
#include "codegen/ir.h"
#include "codegen/wide/stages.h"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

namespace microcuda::codegen {
namespace {

constexpr unsigned entries = 1024;

// The pointers of a plain access that may go to global memory, or null. Widening makes those from integers.
Value *globalPointerOf(Instruction &instruction) {
    if (!instruction.mayReadOrWriteMemory() || instruction.isAtomic() || isPrefetch(instruction) ||
        instruction.hasMetadata(LLVMContext::MD_invariant_load))
        return nullptr;
    Value *pointer = instruction.getOperand(instruction.mayWriteToMemory() && !isa<LoadInst>(instruction) ? 1 : 0);
    Value *base = pointer;
    while (auto *element = dyn_cast<GEPOperator>(base))
        base = element->getPointerOperand();
    return isa<AllocaInst, LoadInst, GlobalVariable>(base) ? nullptr : pointer;
}

bool allowsDelay(const Instruction &instruction, const AtomicRMWInst &model) {
    if (instruction.isAtomic())
        return instruction.isSameOperationAs(&model) && instruction.use_empty();
    const auto *call = dyn_cast<CallInst>(&instruction);
    return !call || isa<IntrinsicInst>(call) || isa<UnreachableInst>(call->getNextNode());
}

class Table {
public:
    Table(Function &function, const AtomicRMWInst &model)
        : builder(function.getContext()), operation(model.getOperation()), type(model.getType()),
          number(builder.getInt64Ty()), addresses(createVariable(function, ArrayType::get(number, entries))),
          operands(createVariable(function, ArrayType::get(type, entries))), lowest(createVariable(function, number)),
          highest(createVariable(function, number)), isClosed(createVariable(function, builder.getInt1Ty())),
          drain(createDrain(*function.getParent())) {
        builder.SetInsertPoint(function.getEntryBlock().getTerminator());
        setState(/*closed=*/false);
        forEachEntry([&](Value *entry) { builder.CreateStore(vacant(), at(addresses, number, entry)); });
    }

    void defer(AtomicRMWInst &atomic) {
        builder.SetInsertPoint(&atomic);
        Value *address = builder.CreatePtrToInt(atomic.getPointerOperand(), number);
        Value *entry = builder.CreateAnd(builder.CreateLShr(address, Log2(atomic.getAlign())), entries - 1);
        Value *addressSlot = at(addresses, number, entry);
        Value *operandSlot = at(operands, type, entry);
        const auto [hit, miss] = split(builder.CreateICmpEQ(builder.CreateLoad(number, addressSlot), address));
        builder.SetInsertPoint(hit);
        Value *earlier = builder.CreateLoad(type, operandSlot);
        builder.CreateStore(buildAtomicRMWValue(operation, builder, earlier, atomic.getValOperand()), operandSlot);

        builder.SetInsertPoint(miss);
        const auto [closed, open] = split(builder.CreateLoad(builder.getInt1Ty(), isClosed));
        atomic.moveBefore(closed->getIterator());
        builder.SetInsertPoint(open);
        carryOut(addressSlot, operandSlot);
        builder.SetInsertPoint(open);
        builder.CreateStore(address, addressSlot);
        builder.CreateStore(atomic.getValOperand(), operandSlot);
        for (const auto &[bound, beyond] : {std::pair(lowest, Intrinsic::umin), {highest, Intrinsic::umax}})
            builder.CreateStore(builder.CreateBinaryIntrinsic(beyond, builder.CreateLoad(number, bound), address),
                                bound);
    }

    void guard(Instruction &access, Value *pointers) {
        builder.SetInsertPoint(&access);
        Value *starts = builder.CreatePtrToInt(pointers, pointers->getType()->getWithNewType(number));
        auto *vector = dyn_cast<VectorType>(starts->getType());
        const auto spread = [&](Value *bound) -> Value * {
            Value *value = builder.CreateLoad(number, bound);
            return vector ? builder.CreateVectorSplat(vector->getElementCount(), value) : value;
        };
        const auto plus = [&](Value *value, uint64_t bytes) {
            return builder.CreateAdd(value, ConstantInt::get(value->getType(), bytes));
        };
        Type *moved = access.getType()->isVoidTy() ? access.getOperand(0)->getType() : access.getType();
        Value *ends = plus(starts, access.getDataLayout().getTypeStoreSize(vector ? moved->getScalarType() : moved));
        Value *isAbove = builder.CreateICmpUGT(ends, spread(lowest));
        Value *overlaps =
            builder.CreateAnd(isAbove, builder.CreateICmpULT(starts, plus(spread(highest), sizeof(uint64_t))));
        closeBefore(SplitBlockAndInsertIfThen(vector ? builder.CreateOrReduce(overlaps) : overlaps,
                                              access.getIterator(), false,
                                              MDBuilder(access.getContext()).createUnlikelyBranchWeights()));
    }

    void closeBefore(Instruction *place) {
        builder.SetInsertPoint(place);
        builder.CreateCall(drain, {addresses, operands});
        setState(/*closed=*/true);
    }

private:
    Value *vacant() { return builder.getInt64(UINT64_MAX); } // no aligned address; null must still fault
    Value *at(Value *array, Type *element, Value *entry) { return builder.CreateGEP(element, array, entry); }

    void setState(bool closed) {
        builder.CreateStore(builder.getInt1(closed), isClosed);
        builder.CreateStore(vacant(), lowest);
        builder.CreateStore(builder.getInt64(0), highest);
    }

    std::pair<Instruction *, Instruction *> split(Value *condition) {
        Instruction *yes = nullptr, *no = nullptr;
        SplitBlockAndInsertIfThenElse(condition, builder.GetInsertPoint(), &yes, &no);
        return {yes, no};
    }

    void forEachEntry(function_ref<void(Value *)> body) {
        const auto [place, entry] =
            SplitBlockAndInsertSimpleForLoop(builder.getInt64(entries), builder.GetInsertPoint());
        builder.SetInsertPoint(place);
        body(entry);
    }

    void carryOut(Value *addressSlot, Value *operandSlot) {
        Value *address = builder.CreateLoad(number, addressSlot);
        builder.SetInsertPoint(split(builder.CreateICmpNE(address, vacant())).first);
        builder.CreateStore(vacant(), addressSlot);
        Value *operand = builder.CreateLoad(type, operandSlot);
        builder.CreateAtomicRMW(operation, builder.CreateIntToPtr(address, builder.getPtrTy()), operand, {},
                                AtomicOrdering::Monotonic);
    }

    Function *createDrain(Module &module) {
        auto *signature = FunctionType::get(builder.getVoidTy(), {builder.getPtrTy(), builder.getPtrTy()}, false);
        Function *function = Function::Create(signature, Function::InternalLinkage, "drain", module);
        function->setDoesNotThrow();
        builder.SetInsertPoint(
            ReturnInst::Create(module.getContext(), BasicBlock::Create(module.getContext(), "", function)));
        forEachEntry([&](Value *entry) {
            Value *addressSlot = at(function->getArg(0), number, entry);
            carryOut(addressSlot, at(function->getArg(1), type, entry));
        });
        return function;
    }

    IRBuilder<> builder;
    AtomicRMWInst::BinOp operation;
    Type *type, *number;
    AllocaInst *addresses, *operands, *lowest, *highest, *isClosed;
    Function *drain;
};

} // namespace

void deferAtomics(Kernel &kernel) {
    Function &function = *kernel.function;
    const std::vector<Instruction *> all = instructionsOf(function);
    const std::vector<AtomicRMWInst *> atomics = instructionsOf<AtomicRMWInst>(function);
    // One step of one warp is too short to be worth a table. A window would belong to another block by the end.
    if (atomics.empty() || kernel.variant.entry != KernelVariant::Entry::RunBlocks || kernel.hasGenericWindowAddresses)
        return;
    const AtomicRMWInst &model = *atomics[0];
    if (model.getOrdering() != AtomicOrdering::Monotonic || !identityOf(model) ||
        !all_of(all, [&](const Instruction *instruction) { return allowsDelay(*instruction, model); }))
        return;

    Table table(function, model);
    for (Instruction *instruction : all) {
        if (auto *atomic = dyn_cast<AtomicRMWInst>(instruction))
            table.defer(*atomic);
        else if (isa<ReturnInst>(instruction))
            table.closeBefore(instruction);
        else if (Value *pointer =
                     isa<LoadInst, StoreInst, IntrinsicInst>(instruction) ? globalPointerOf(*instruction) : nullptr)
            table.guard(*instruction, pointer);
    }
}

} // namespace microcuda::codegen
