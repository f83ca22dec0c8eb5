// WarpProduct. Kernels unroll dozens of these, and written out they would be slow to compile and too large for the
// CPU's instruction cache. So the operands go through memory, to one routine that does a row for each quad.
#include "codegen/wide/operations.h"

namespace microcuda::codegen {
namespace {

constexpr unsigned vectorBytes = McWarpSize * sizeof(float);

Value *vectorAt(Lanes &lanes, Value *memory, unsigned index) { return offsetBy(lanes, memory, index * vectorBytes); }

Value *loadVector(Lanes &lanes, Value *memory, unsigned index) {
    return lanes.CreateAlignedLoad(lanes.vectorType(lanes.getFloatTy()), vectorAt(lanes, memory, index),
                                   Lanes::vectorAlignment);
}

Value *shuffle(Lanes &lanes, Value *vector, function_ref<unsigned(unsigned lane)> sourceOf) {
    SmallVector<int, McWarpSize> sources;
    for (unsigned lane = 0; lane < McWarpSize; ++lane)
        sources.push_back(sourceOf(lane));
    return lanes.CreateShuffleVector(vector, sources);
}

// Factors this short have a product that fits a float's digits, so a sum in double rounds to what an fma gives.
Value *multiplyAdd(Lanes &lanes, Value *a, Value *b, Value *c) {
    if (lanes.target != CpuTarget::X86V2)
        return lanes.CreateIntrinsic(Intrinsic::fma, {c->getType()}, {a, b, c});
    const auto extended = [&](Value *x) { return lanes.CreateFPExt(x, lanes.vectorType(lanes.getDoubleTy())); };
    return lanes.CreateFPTrunc(lanes.CreateFAdd(lanes.CreateFMul(extended(a), extended(b)), extended(c)), c->getType());
}

// void (sums[2], a[depth], b[depth]). Each b is regrouped so that what a quad needs for one step lies together. Two
// sums are as many as AVX2 can keep in registers, and enough to hide the latency.
Function *rowRoutine(Lanes &caller, unsigned depth) {
    Module &module = *caller.function.getParent();
    const std::string name = "multiply.row." + std::to_string(depth);
    if (Function *known = module.getFunction(name))
        return known;
    auto *type = FunctionType::get(caller.getVoidTy(), SmallVector<Type *>(3, caller.getPtrTy()), false);
    Function *routine = Function::Create(type, Function::InternalLinkage, name, module);
    Lanes lanes(*routine, caller.target);

    Value *sums = routine->getArg(0);
    std::array<Value *, 2> partial = {loadVector(lanes, sums, 0), loadVector(lanes, sums, 1)};
    for (unsigned j = 0; j < depth; ++j) {
        Value *row = loadVector(lanes, routine->getArg(1), j);
        for (unsigned t = 0; t < 4; ++t) {
            Value *a = shuffle(lanes, row, [&](unsigned lane) { return lane / 4 * 4 + t; });
            for (const unsigned e : {0, 1}) {
                Value *address = offsetBy(lanes, routine->getArg(2), j * vectorBytes + (2 * t + e) * 4 * sizeof(float));
                Value *columns = lanes.CreateLoad(FixedVectorType::get(lanes.getFloatTy(), 4), address);
                partial[e] =
                    multiplyAdd(lanes, a, shuffle(lanes, columns, [](unsigned lane) { return lane % 4; }), partial[e]);
            }
        }
    }
    for (const unsigned e : {0, 1})
        lanes.CreateAlignedStore(partial[e], vectorAt(lanes, sums, e), Lanes::vectorAlignment);
    lanes.CreateRetVoid();
    return routine;
}

} // namespace

Wide widenMatrixProduct(Lanes &lanes, CallInst &call, ArrayRef<Wide> operands) {
    const unsigned depth = (call.arg_size() - 4) / 3, firstOfB = 4 + 2 * depth;
    Value *memory = lanes.scratch(1);
    for (unsigned index = 0; index < call.arg_size(); ++index) {
        Value *vector = lanes.vectorOf(operands[index]);
        if (index >= firstOfB) // place 4(2t + e) + p gets lane 4(2p + e) + t
            vector = shuffle(lanes, vector, [](unsigned place) { return place % 4 * 8 + (place & 4) + place / 8; });
        lanes.CreateAlignedStore(vector, vectorAt(lanes, memory, index), Lanes::vectorAlignment);
    }
    for (const unsigned row : {0, 1})
        lanes.CreateCall(rowRoutine(lanes, depth),
                         {vectorAt(lanes, memory, 2 * row), vectorAt(lanes, memory, 4 + row * depth),
                          vectorAt(lanes, memory, firstOfB)});

    Value *sums = PoisonValue::get(lanes.vectorType(call.getType()));
    for (unsigned index = 0; index < 4; ++index)
        sums = lanes.CreateInsertValue(
            sums, lanes.CreateBitCast(loadVector(lanes, memory, index), lanes.vectorType(lanes.getInt32Ty())), index);
    return lanes.varying(sums);
}

} // namespace microcuda::codegen
