// Brings the kernel into the form that the analyses and widening expect:
//
//  - A call at which threads meet is the first instruction of a block that has one predecessor.
//  - Each `ret` has one predecessor, so that lanes which exit early are not seen to join the others.
//  - There is no getelementptr; addresses are integer arithmetic.
//  - An access adds its own constant displacement, so that only the base of its address is kept across a barrier.
//  - Each load and store moves a power of two of whole bytes.
//  - An aggregate is used only by the extractvalue instructions that directly follow it.
#include "codegen/analysis/meetings.h"
#include "codegen/ir.h"
#include "codegen/scalar/stages.h"

#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

namespace microcuda::codegen {
namespace {

void expandAddress(GetElementPtrInst &element) {
    IRBuilder<> builder(&element);
    Value *offset = emitGEPOffset(&builder, element.getDataLayout(), &element, /*NoAssumptions=*/true);
    Value *start = builder.CreatePtrToInt(element.getPointerOperand(), offset->getType());
    replace(&element, builder.CreateIntToPtr(builder.CreateAdd(start, offset), element.getType()));
}

void rebuildDisplacement(Use &address) {
    const auto [base, bytes] = splitDisplacement(address);
    IRBuilder<> builder(cast<Instruction>(address.getUser()));
    Type *number = builder.GetInsertBlock()->getDataLayout().getIntPtrType(address->getType());
    Value *start = builder.CreateBitOrPointerCast(base, number);
    address.set(builder.CreateIntToPtr(
        bytes == 0 ? start : builder.CreateAdd(start, ConstantInt::getSigned(number, bytes)), address->getType()));
}

// A predicate saved across a call, or a piece of a variable that SROA cut out.
void splitOddAccess(Instruction &access) {
    auto *type = dyn_cast<IntegerType>(getLoadStoreType(&access));
    if (!type || (type->getBitWidth() >= 8 && isPowerOf2_32(type->getBitWidth())))
        return;
    IRBuilder<> builder(&access);
    IntegerType *whole = builder.getIntNTy(alignTo(type->getBitWidth(), 8));
    Value *value =
        isa<StoreInst>(access) ? builder.CreateZExt(access.getOperand(0), whole) : ConstantInt::get(whole, 0);
    for (unsigned shift = 0; shift < whole->getBitWidth(); shift += 8) {
        Value *address = offsetBy(builder, *addressOperand(access), shift / 8);
        if (isa<StoreInst>(access)) {
            builder.CreateStore(builder.CreateTrunc(builder.CreateLShr(value, shift), builder.getInt8Ty()), address);
        } else {
            Value *byte = builder.CreateZExt(builder.CreateLoad(builder.getInt8Ty(), address), whole);
            value = builder.CreateOr(value, builder.CreateShl(byte, shift));
        }
    }
    replace(&access, builder.CreateTrunc(value, type));
}

void separateReturns(BasicBlock &block) {
    if (!isa<ReturnInst, UnreachableInst>(block.front()))
        return;
    for (Use &edge : make_early_inc_range(drop_begin(block.uses()))) {
        BasicBlock *copy = BasicBlock::Create(block.getContext(), "exit", block.getParent());
        block.front().clone()->insertInto(copy, copy->end());
        edge.set(copy);
    }
}

class AggregateSplitter {
public:
    void run(Function &function) {
        const auto extractions = instructionsOf<ExtractValueInst>(function);
        for (ExtractValueInst *extraction : extractions)
            extraction->replaceAllUsesWith(fieldOf(extraction->getAggregateOperand(), extraction->getIndices()[0]));
    }

private:
    Value *fieldOf(Value *aggregate, unsigned index) {
        if (auto *constant = dyn_cast<Constant>(aggregate))
            return constant->getAggregateElement(index);
        if (Value *known = fields.lookup({aggregate, index}))
            return known;
        auto *source = cast<Instruction>(aggregate);
        if (auto *insertion = dyn_cast<InsertValueInst>(source))
            return insertion->getIndices()[0] == index ? insertion->getInsertedValueOperand()
                                                       : fieldOf(insertion->getAggregateOperand(), index);
        if (isa<FreezeInst>(source))
            return fieldOf(source->getOperand(0), index);
        if (!isa<PHINode, SelectInst>(source))
            return fields[{aggregate, index}] =
                       ExtractValueInst::Create(source, index, "", std::next(source->getIterator()));

        Instruction *field = source->clone();
        field->mutateType(source->getType()->getStructElementType(index));
        field->insertBefore(source->getIterator());
        fields[{aggregate, index}] = field;
        for (Use &operand : field->operands())
            if (operand->getType() == source->getType())
                operand.set(fieldOf(operand, index));
        return field;
    }

    DenseMap<std::pair<Value *, unsigned>, WeakTrackingVH> fields;
};

} // namespace

void normalise(Kernel &kernel) {
    Function &function = *kernel.function;
    AggregateSplitter().run(function);
    for (Instruction *instruction : instructionsOf(function))
        if (isa<LoadInst, StoreInst>(instruction))
            splitOddAccess(*instruction);
    for (Instruction *instruction : instructionsOf(function)) {
        if (auto *element = dyn_cast<GetElementPtrInst>(instruction))
            expandAddress(*element);
        else if (isa<IntrinsicInst>(instruction) && instruction->getType()->isVoidTy() && !isPrefetch(*instruction))
            instruction->eraseFromParent();
        else if (meetingKindOf(instruction))
            instruction->getParent()->splitBasicBlock(instruction);
    }
    for (Instruction *instruction : instructionsOf(function))
        if (Use *address = addressOperand(*instruction))
            rebuildDisplacement(*address);
    for (BasicBlock *block : to_vector(make_pointer_range(function)))
        if (block->hasNPredecessorsOrMore(2))
            separateReturns(*block);
}

} // namespace microcuda::codegen
