// Finds out which variable an address points into. PTX computes addresses as integers, which hides from LLVM that
// a local array never escapes, and from us that a generic access goes to shared memory.
//
// Each address is traced forward from its origin: a local variable, or a conversion from the shared window. Beside
// the traced arithmetic we build a copy that computes only the offset from the origin, and make the accesses use
// that. Where nothing else needed the address itself, the original then dies.
#include "codegen/ir.h"
#include "codegen/passes.h"
#include "codegen/scalar/stages.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/Utils/Local.h>

namespace microcuda::codegen {
namespace {

class PointerRecovery {
public:
    explicit PointerRecovery(Function &function)
        : layout(function.getDataLayout()), builder(function.getContext()),
          sharedWindow(ConstantPointerNull::get(builder.getPtrTy(ptx::SharedSpace))), mixed(&function) {
        for (BasicBlock *block : ReversePostOrderTraversal(&function))
            for (Instruction &instruction : *block)
                order.push_back(&instruction);
    }

    // Returns whether there was anything to trace.
    bool run() {
        if (none_of(order, [](Instruction *value) { return isa<AllocaInst, AddrSpaceCastInst>(value); }))
            return false;
        traceOrigins();
        for (Instruction *value : order)
            if (isTraced(value))
                offsets[value] = buildOffset(*value);
        for (Instruction *instruction : order)
            rewrite(*instruction);
        return true;
    }

private:
    // An origin is an alloca, sharedWindow, null for a number or an address of some other kind, or `mixed`.
    Value *originOf(Value *value) const { return origins.lookup(value); }
    bool isTraced(Value *value) const { return originOf(value) && originOf(value) != mixed; }

    void traceOrigins() {
        for (bool changed = true; changed;) {
            changed = false;
            for (Instruction *value : order) {
                Value *origin = derive(*value);
                const auto [entry, isNew] = origins.try_emplace(value, origin);
                const bool differs = entry->second != origin && entry->second != mixed;
                if (differs)
                    entry->second = mixed;
                changed |= isNew || differs;
            }
        }
    }

    Value *derive(Instruction &value) const {
        if (auto *variable = dyn_cast<AllocaInst>(&value))
            return variable->isStaticAlloca() ? variable : nullptr;
        if (isa<PHINode, SelectInst>(value))
            return commonOrigin(drop_begin(value.operands(), isa<SelectInst>(value) ? 1 : 0));
        if (!isa<CastInst, BinaryOperator, GetElementPtrInst>(value))
            return nullptr;

        Value *first = originOf(value.getOperand(0));
        if (auto *conversion = dyn_cast<AddrSpaceCastInst>(&value)) {
            if (conversion->getSrcAddressSpace() == ptx::SharedSpace)
                return sharedWindow;
            const bool entersShared = conversion->getDestAddressSpace() == ptx::SharedSpace;
            return entersShared || first == sharedWindow ? nullptr : first;
        }
        const bool othersArePlain = none_of(drop_begin(value.operands()), [&](Value *v) { return originOf(v); });
        if (!first && othersArePlain)
            return nullptr;
        if (isa<CastInst>(value))
            return value.getType()->isIntOrPtrTy() && layout.getTypeSizeInBits(value.getType()) >= 32 ? first : mixed;

        Value *second = originOf(value.getOperand(1));
        switch (value.getOpcode()) {
        case Instruction::GetElementPtr:
            return othersArePlain ? first : mixed;
        case Instruction::Add:
            return !first ? second : !second ? first : mixed;
        case Instruction::Sub:
            return !second ? first : first == second && first != mixed ? nullptr : mixed;
        case Instruction::Or: { // how nvcc adds a small offset to an aligned address
            auto *variable = dyn_cast_or_null<AllocaInst>(first);
            auto *bits = dyn_cast<ConstantInt>(value.getOperand(1));
            return variable && bits && bits->getValue().ult(variable->getAlign().value()) ? first : mixed;
        }
        default:
            return mixed;
        }
    }

    template <class Range>
    Value *commonOrigin(Range values) const {
        std::optional<Value *> common;
        for (Value *value : values) {
            if (isa<Instruction>(value) && !origins.contains(value))
                continue; // comes round a loop, and is seen in the next sweep
            common = !common || *common == originOf(value) ? originOf(value) : mixed;
        }
        return common.value_or(nullptr);
    }

    Value *offsetOf(Value *value) {
        return isTraced(value) ? offsets.lookup(value) : builder.CreateSExtOrTrunc(value, builder.getInt32Ty());
    }

    Value *buildOffset(Instruction &value) {
        builder.SetInsertPoint(&value);
        if (isa<AllocaInst>(value))
            return builder.getInt32(0);
        if (isa<PHINode>(value))
            return builder.CreatePHI(builder.getInt32Ty(), value.getNumOperands());
        Value *first = value.getOperand(0);
        if (isa<SelectInst>(value))
            return builder.CreateSelect(first, offsetOf(value.getOperand(1)), offsetOf(value.getOperand(2)));
        if (isa<AddrSpaceCastInst>(value) && originOf(&value) == sharedWindow)
            return builder.CreatePtrToInt(first, builder.getInt32Ty());
        if (isa<CastInst>(value))
            return offsetOf(first);
        if (isa<GetElementPtrInst>(value))
            return builder.CreateAdd(offsetOf(first), offsetOf(emitGEPOffset(&builder, layout, &value, true)));
        Value *left = offsetOf(first);
        return builder.CreateBinOp(cast<BinaryOperator>(value).getOpcode(), left, offsetOf(value.getOperand(1)));
    }

    void rewrite(Instruction &instruction) {
        builder.SetInsertPoint(&instruction);
        if (auto *phi = dyn_cast<PHINode>(&instruction); phi && isTraced(phi)) {
            for (auto [value, block] : zip(phi->incoming_values(), phi->blocks()))
                cast<PHINode>(offsets[phi])->addIncoming(offsets.lookup(value), block);
        } else if (Use *address = addressOperand(instruction); address && isTraced(*address)) {
            Value *origin = originOf(*address);
            address->set(origin == sharedWindow ? builder.CreateIntToPtr(offsetOf(*address), origin->getType())
                                                : builder.CreatePtrAdd(origin, offsetOf(*address)));
        } else if (auto *comparison = dyn_cast<ICmpInst>(&instruction)) {
            Value *left = comparison->getOperand(0);
            Value *right = comparison->getOperand(1);
            if (isTraced(left) && originOf(left) == originOf(right))
                comparison->replaceAllUsesWith(
                    builder.CreateICmp(comparison->getSignedPredicate(), offsetOf(left), offsetOf(right)));
        }
    }

    const DataLayout &layout;
    IRBuilder<> builder;
    Value *sharedWindow;
    Value *mixed;
    std::vector<Instruction *> order;
    DenseMap<Value *, Value *> origins, offsets;
};

// What mem2reg could not promote needs memory of the thread's own, like any local variable.
void moveVariablesToLocalSpace(Function &function) {
    for (AllocaInst *variable : instructionsOf<AllocaInst>(function)) {
        if (variable->getAddressSpace() == ptx::LocalSpace)
            continue;
        IRBuilder<> builder(variable);
        AllocaInst *local =
            builder.CreateAlloca(variable->getAllocatedType(), ptx::LocalSpace, variable->getArraySize());
        local->setAlignment(variable->getAlign());
        replace(variable, builder.CreateAddrSpaceCast(local, variable->getType()));
    }
}

} // namespace

void recoverPointers(Kernel &kernel) {
    moveVariablesToLocalSpace(*kernel.function);
    expandConstantExpressions(*kernel.function);
    if (PointerRecovery(*kernel.function).run())
        runPasses(*kernel.function, "adce,sroa");
}

} // namespace microcuda::codegen
