#include "codegen/check/origins.h"

#include "ptx-frontend/check_marks.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>

namespace microcuda::codegen {
namespace {

using check::Origin;

constexpr uint64_t pointerMask = (uint64_t{1} << Origin::pointerBits) - 1;
constexpr uint64_t lowestPointer = uint64_t{1} << 32; // smaller numbers are taken for sizes and offsets

bool isVariableMark(const Instruction &value) { return value.hasMetadata(ptx::variableMark); }

// Whether the value comes from outside the kernel's arithmetic, and is wide enough for a pointer.
bool isFetched(const Instruction &value) {
    return (isa<LoadInst>(value) && value.getType()->isIntegerTy(64)) || primitiveOf(&value) == Primitive::Allocate;
}

// The values that a variable's address or a fetched value flows into.
SetVector<Instruction *> possibleAddresses(Function &function) {
    SetVector<Instruction *> found;
    for (Instruction &value : instructions(function))
        if (isVariableMark(value) || isFetched(value))
            found.insert(&value);
    for (size_t index = 0; index < found.size(); ++index) {
        for (User *user : found[index]->users()) {
            auto *result = cast<Instruction>(user);
            if (result->getType()->isIntOrPtrTy() && !result->getType()->isIntegerTy(1) && !addressOperand(*result) &&
                primitiveOf(result) != Primitive::AtomicUpdate)
                found.insert(result);
        }
    }
    return found;
}

} // namespace

Origins::Origins(Function &function, CatalogueBuilder &catalogue)
    : catalogue(catalogue), builder(function.getContext(), InstSimplifyFolder(function.getDataLayout())),
      none(builder.getInt64(Origin::none)), several(builder.getInt64(Origin::several)) {
    const SetVector<Instruction *> candidates = possibleAddresses(function);
    std::vector<Instruction *> order;
    for (BasicBlock *block : ReversePostOrderTraversal(&function))
        for (Instruction &value : *block)
            if (candidates.contains(&value))
                order.push_back(&value);

    for (Instruction *value : order) {
        builder.SetInsertPoint(value->getNextNode());
        Value *origin = derive(*value);
        origins[value] = origin;
    }
    for (Instruction *value : order)
        if (auto *phi = dyn_cast<PHINode>(value))
            for (auto [incoming, block] : zip(phi->incoming_values(), phi->blocks()))
                cast<PHINode>(origins[phi])->addIncoming(of(incoming), block);
    // A freeze changes nothing, and gives the mark's users a value that has an origin.
    for (Instruction *value : order) {
        if (!isVariableMark(*value))
            continue;
        Value *origin = origins[value];
        Value *plain = new FreezeInst(value->getOperand(0), "", value->getIterator());
        origins.erase(value);
        origins[plain] = origin;
        replace(value, plain);
    }
}

Value *Origins::of(Value *value) const { return origins.lookup_or(value, none); }

Value *Origins::derive(Instruction &value) {
    if (isVariableMark(value))
        return ofVariable(cast<CallInst>(value));
    if (isFetched(value))
        return ofFetched(&value);
    if (isa<PHINode>(value))
        return PHINode::Create(builder.getInt64Ty(), value.getNumOperands(), "", value.getIterator());
    if (auto *conversion = dyn_cast<AddrSpaceCastInst>(&value))
        return ofConversion(*conversion);

    Value *first = value.getOperand(0);
    if (isa<SelectInst>(value))
        return builder.CreateSelect(first, of(value.getOperand(1)), of(value.getOperand(2)));
    if (isa<CastInst, FreezeInst>(value) && value.getDataLayout().getTypeSizeInBits(value.getType()) >= 32)
        return of(first);
    if (primitiveOf(&value) == Primitive::WarpPermute)
        return isa<Constant>(of(first))
                   ? of(first)
                   : callPrimitive(builder, Primitive::WarpPermute, {of(first), value.getOperand(1)});
    return ofArithmetic(value);
}

Value *Origins::ofVariable(CallInst &mark) {
    const uint64_t variable = catalogue.addVariable(mark);
    return variable == 0 ? several : builder.CreateOr(mark.getArgOperand(1), variable << Origin::pointerBits);
}

Value *Origins::ofFetched(Value *value) {
    Value *bits = builder.CreateBitOrPointerCast(value, builder.getInt64Ty());
    Value *distance = builder.CreateSub(bits, builder.getInt64(lowestPointer));
    return builder.CreateSelect(builder.CreateICmpULE(distance, builder.getInt64(pointerMask - lowestPointer)), bits,
                                none);
}

// The origin moves into the other space with its address.
Value *Origins::ofConversion(AddrSpaceCastInst &conversion) {
    Value *origin = of(conversion.getPointerOperand());
    Value *pointer = builder.CreateIntToPtr(builder.CreateAnd(origin, pointerMask), conversion.getSrcTy());
    Value *moved =
        builder.CreatePtrToInt(builder.CreateAddrSpaceCast(pointer, conversion.getDestTy()), origin->getType());
    return builder.CreateOr(builder.CreateAnd(origin, ~pointerMask), moved);
}

// A pointer survives being displaced, rounded down and swizzled. What else involves one may lead anywhere: compilers
// reach a second array by adding its distance from the first.
Value *Origins::ofArithmetic(Instruction &value) {
    const unsigned opcode = value.getOpcode();
    const auto *mask = opcode == Instruction::And ? dyn_cast<ConstantInt>(value.getOperand(1)) : nullptr;
    const bool isSymmetric = is_contained({Instruction::Add, Instruction::Or, Instruction::Xor}, opcode);
    const bool keepsFirst = isSymmetric || opcode == Instruction::Sub || opcode == Instruction::GetElementPtr ||
                            (mask && mask->isNegative());

    Value *result = none;
    for (const Use &operand : value.operands()) {
        Value *origin = of(operand);
        const bool mayBePointer =
            operand.getOperandNo() == 0 ? keepsFirst : isSymmetric || isa<GetElementPtrInst>(value);
        Value *alone = mayBePointer ? builder.CreateSelect(isNone(result), origin, several) : several;
        result = result == none && mayBePointer ? origin : builder.CreateSelect(isNone(origin), result, alone);
    }
    return result;
}

} // namespace microcuda::codegen
