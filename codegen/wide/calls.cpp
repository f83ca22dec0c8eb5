// Calls that leave the generated code, or go to a function that stayed scalar.
#include "codegen/wide/operations.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/IntrinsicInst.h>

namespace microcuda::codegen {
namespace {

bool isStraightArithmetic(const Function *function) {
    return function && function->size() == 1 && none_of(function->front(), [](const Instruction &instruction) {
               return instruction.mayReadOrWriteMemory() || instruction.getType()->isPtrOrPtrVectorTy() ||
                      instruction.getType()->isVectorTy() ||
                      (isa<CallInst>(instruction) && !isa<IntrinsicInst>(instruction));
           });
}

// A version of `scalar` for a gang. Each parameter points to a vector, and the result replaces the first. A copy
// at each use would be faster, but a kernel with many takes over ten times as long to compile.
Function *wideVersionOf(Function &scalar, const Lanes &caller) {
    const std::string name = ("wide." + scalar.getName()).str();
    if (Function *existing = scalar.getParent()->getFunction(name))
        return existing;
    const SmallVector<Type *> parameters(scalar.arg_size(), PointerType::getUnqual(scalar.getContext()));
    Function *wide = Function::Create(FunctionType::get(Type::getVoidTy(scalar.getContext()), parameters, false),
                                      Function::InternalLinkage, name, scalar.getParent());
    Lanes lanes(*wide, caller.count, caller.target);
    DenseMap<Value *, Wide> values;
    for (auto [argument, vector] : zip(scalar.args(), wide->args()))
        values[&argument] = lanes.varying(
            lanes.CreateAlignedLoad(lanes.vectorType(argument.getType()), &vector, Lanes::vectorAlignment));
    const auto valueOf = [&](Value *value) { return isa<Constant>(value) ? lanes.uniform(value) : values.at(value); };
    for (Instruction &instruction : drop_end(scalar.front())) {
        const auto operands = map_to_vector<4>(instruction.operands(), valueOf);
        values[&instruction] = widenOperation(lanes, instruction, operands, Shape::varying(), lanes.allLanes());
    }
    lanes.CreateAlignedStore(lanes.vectorOf(valueOf(scalar.front().back().getOperand(0))), wide->getArg(0),
                             Lanes::vectorAlignment);
    lanes.CreateRetVoid();
    return wide;
}

Wide callWideVersion(Lanes &lanes, CallInst &call, ArrayRef<Wide> operands) {
    SmallVector<Value *> vectors;
    for (const Wide &operand : operands.drop_back()) {
        vectors.push_back(lanes.scratch(vectors.size()));
        lanes.CreateAlignedStore(lanes.vectorOf(operand), vectors.back(), Lanes::vectorAlignment);
    }
    lanes.CreateCall(wideVersionOf(*call.getCalledFunction(), lanes), vectors);
    return lanes.varying(lanes.CreateAlignedLoad(lanes.vectorType(call.getType()), vectors[0], Lanes::vectorAlignment));
}

} // namespace

Wide widenCall(Lanes &lanes, CallInst &call, ArrayRef<Wide> operands, const Shape &shape, Value *mask) {
    Type *type = withoutPointers(call.getType(), call.getDataLayout());
    const auto callWith = [&](Value *, ArrayRef<Value *> values) -> Value * {
        SmallVector<Value *> arguments;
        for (auto [value, original] : zip(values, call.operands()))
            arguments.push_back(lanes.CreateBitOrPointerCast(value, original->getType()));
        Value *callee = arguments.pop_back_val();
        CallInst *scalar = lanes.CreateCall(call.getFunctionType(), callee, arguments);
        scalar->setDoesNotThrow();
        return lanes.CreateBitOrPointerCast(scalar, type);
    };
    if (type->isVoidTy()) {
        lanes.forEachLane(mask, operands, callWith);
        return {};
    }
    if (shape.isVarying() && isStraightArithmetic(call.getCalledFunction()))
        return callWideVersion(lanes, call, operands);
    if (shape.isVarying())
        return lanes.varying(lanes.mapLanes(mask, operands, type, callWith));

    Wide result = {shape, type};
    for (unsigned first = 0; first < lanes.count; first += shape.group)
        result.parts.push_back(callWith(
            nullptr, map_to_vector(operands, [&](const Wide &operand) { return lanes.baseOf(operand, first); })));
    return result;
}

// The driver samples for all the lanes that name one handle at once.
Wide widenImageCall(Lanes &lanes, CallInst &call, ArrayRef<Wide> operands, Value *mask) {
    constexpr unsigned rowBytes = McWarpSize * sizeof(uint32_t);
    const Wide &handle = operands[1];
    Value *inputs = lanes.scratch(1);
    Value *outputs = lanes.scratch(2);
    for (auto [row, operand] : enumerate(operands.slice(2).drop_back()))
        lanes.CreateAlignedStore(lanes.vectorOf(operand), offsetBy(lanes, inputs, row * rowBytes),
                                 Lanes::vectorAlignment);

    auto *type = cast<StructType>(lanes.vectorType(call.getType()));
    const auto serve = [&](Value *image, Value *served) {
        callService(lanes, offsetof(McServices, image), lanes.getVoidTy(),
                    {image, operands[0].parts[0], served, inputs, outputs});
    };
    const auto row = [&](Value *rows, unsigned index) {
        return lanes.CreateAlignedLoad(type->getElementType(index), offsetBy(lanes, rows, index * rowBytes),
                                       Lanes::vectorAlignment);
    };

    Value *results = outputs;
    if (handle.shape.isUniform()) {
        serve(handle.parts[0], mask);
    } else {
        results = lanes.scratch(3);
        Value *handles = lanes.vectorOf(handle);
        lanes.forEachLane(mask, handle, [&](Value *lane, ArrayRef<Value *> own) {
            Value *same =
                lanes.intersect(mask, lanes.maskOf(lanes.varying(lanes.CreateICmpEQ(handles, lanes.splat(own[0])))));
            lanes.ifThen(lanes.CreateICmpEQ(lanes.firstLane(same), lane), [&] {
                serve(own[0], same);
                for (unsigned index = 0; index < type->getNumElements(); ++index) {
                    Value *fresh = row(outputs, index);
                    lanes.CreateAlignedStore(lanes.blend(same, fresh, row(results, index)),
                                             offsetBy(lanes, results, index * rowBytes), Lanes::vectorAlignment);
                }
            });
        });
    }
    Value *texels = PoisonValue::get(type);
    for (unsigned index = 0; index < type->getNumElements(); ++index)
        texels = lanes.CreateInsertValue(texels, row(results, index), index);
    return lanes.varying(texels);
}

} // namespace microcuda::codegen
