#include "codegen/ir.h"

#include "codegen/kernel.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/ReplaceConstant.h>
#include <microcuda/kernel.h>

namespace microcuda::codegen {

namespace {

Value *readSize(IRBuilderBase &builder, size_t field, unsigned axis) {
    Value *launch = builder.GetInsertBlock()->getParent()->getArg(LaunchArgument);
    return loadField(builder, builder.getInt32Ty(), launch, field + axis * sizeof(uint32_t));
}

} // namespace

Value *readGridSize(IRBuilderBase &builder, unsigned axis) { return readSize(builder, offsetof(McLaunch, grid), axis); }

Value *readBlockSize(IRBuilderBase &builder, const BlockClass &blocks, unsigned axis) {
    if (blocks.kind == BlockClass::Kind::Exact)
        return builder.getInt32(blocks.shape[axis]);
    if (blocks.kind == BlockClass::Kind::Line && axis != 0)
        return builder.getInt32(1);
    // The mask changes no value. It shows the shape analysis which bits are zero.
    const uint32_t multiple = blocks.kind == BlockClass::Kind::Rows && axis == 0 ? blocks.shape[0] : 1;
    return builder.CreateAnd(readSize(builder, offsetof(McLaunch, block), axis), (2 * maxBlockThreads - 1) & -multiple);
}

CallInst *callService(IRBuilderBase &builder, size_t service, Type *result, ArrayRef<Value *> operands) {
    Function &function = *builder.GetInsertBlock()->getParent();
    SmallVector<Value *> arguments = {function.getArg(FrameArgument)};
    append_range(arguments, operands);
    const auto types = map_to_vector(arguments, [](Value *argument) { return argument->getType(); });
    Type *pointer = builder.getPtrTy();
    Value *table = loadField(builder, pointer, function.getArg(LaunchArgument), offsetof(McLaunch, services));
    Value *callee = loadField(builder, pointer, table, service);
    CallInst *call = builder.CreateCall(FunctionType::get(result, types, false), callee, arguments);
    call->setDoesNotThrow();
    return call;
}

void expandConstantExpressions(Function &function) {
    SetVector<Constant *> expressions;
    for (Instruction &instruction : instructions(function))
        for (Value *operand : instruction.operands())
            if (auto *expression = dyn_cast<ConstantExpr>(operand))
                expressions.insert(expression);
    for (size_t index = 0; index < expressions.size(); ++index)
        for (Value *operand : expressions[index]->operands())
            if (auto *expression = dyn_cast<ConstantExpr>(operand))
                expressions.insert(expression);
    convertUsersOfConstantsToInstructions(expressions.getArrayRef(), &function, false, /*IncludeSelf=*/true);
}

void createPrefetch(IRBuilderBase &builder, Value *address, bool isWantedSoon) {
    builder.CreateIntrinsic(
        Intrinsic::prefetch, address->getType(),
        {address, builder.getInt32(0), builder.getInt32(isWantedSoon ? 3 : 2), builder.getInt32(1)});
}

bool isPrefetch(const Instruction &instruction) {
    const auto *call = dyn_cast<CallInst>(&instruction);
    return call && call->getIntrinsicID() == Intrinsic::prefetch;
}

Type *withoutPointers(Type *type, const DataLayout &layout) {
    if (auto *structure = dyn_cast<StructType>(type)) {
        SmallVector<Type *, 4> fields;
        for (Type *field : structure->elements())
            fields.push_back(withoutPointers(field, layout));
        return StructType::get(type->getContext(), fields);
    }
    return type->isPointerTy() ? layout.getIntPtrType(type) : type;
}

unsigned effectiveOpcode(const Instruction &instruction) {
    if (const auto *either = dyn_cast<PossiblyDisjointInst>(&instruction); either && either->isDisjoint())
        return Instruction::Add;
    if (!isa<PtrToIntInst, PtrToAddrInst, IntToPtrInst>(instruction))
        return instruction.getOpcode();
    const unsigned from = instruction.getDataLayout().getTypeSizeInBits(instruction.getOperand(0)->getType());
    const unsigned to = instruction.getDataLayout().getTypeSizeInBits(instruction.getType());
    if (from == to)
        return Instruction::Freeze;
    return from < to ? Instruction::ZExt : Instruction::Trunc;
}

std::optional<APInt> identityOf(const AtomicRMWInst &atomic) {
    const unsigned width = atomic.getType()->getScalarSizeInBits();
    switch (atomic.getOperation()) {
    case AtomicRMWInst::Add:
    case AtomicRMWInst::Or:
    case AtomicRMWInst::Xor:
    case AtomicRMWInst::UMax:
        return APInt::getZero(width);
    case AtomicRMWInst::And:
    case AtomicRMWInst::UMin:
        return APInt::getAllOnes(width);
    case AtomicRMWInst::Max:
        return APInt::getSignedMinValue(width);
    case AtomicRMWInst::Min:
        return APInt::getSignedMaxValue(width);
    default:
        return std::nullopt;
    }
}

Displaced splitDisplacement(Value *pointer) {
    // A 32-bit address is extended before the displacement is added, so that must be too small to make it wrap.
    constexpr unsigned displacementBits = 24;
    Displaced split = {pointer, 0};
    while (auto *step = dyn_cast<Instruction>(split.value)) {
        const unsigned opcode = effectiveOpcode(*step);
        const auto *element = dyn_cast<GetElementPtrInst>(step);
        const bool adds = element ? element->getSourceElementType()->isIntegerTy(8) : opcode == Instruction::Add;
        const auto *constant = adds ? dyn_cast<ConstantInt>(step->getOperand(1)) : nullptr;
        if (constant && constant->getValue().isSignedIntN(displacementBits) && isInt<displacementBits>(split.bytes))
            split.bytes += constant->getSExtValue();
        else if (opcode != Instruction::Freeze)
            break;
        split.value = step->getOperand(0);
    }
    return split;
}

bool readsLaunch(Value *value) {
    const auto sourceOf = [](Value *field) -> Value * {
        auto *load = dyn_cast_or_null<LoadInst>(field);
        if (!load || !load->hasMetadata(LLVMContext::MD_invariant_load))
            return nullptr;
        return splitDisplacement(load->getPointerOperand()).value;
    };
    Value *source = sourceOf(value);
    return isa_and_nonnull<Argument>(source) || isa_and_nonnull<Argument>(sourceOf(source));
}

} // namespace microcuda::codegen
