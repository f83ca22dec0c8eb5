// WarpProduct. Kernels unroll dozens of these, and written out they would be slow to compile and too large for the
// CPU's instruction cache. So the operands go through memory, to one routine that does a row for each quad.
#include "codegen/wide/operations.h"

#include <algorithm>
#include <array>

namespace microcuda::codegen {
namespace {

constexpr unsigned vectorBytes = McWarpSize * sizeof(float);

Value *vectorAt(Lanes &lanes, Value *memory, unsigned index) { return offsetBy(lanes, memory, index * vectorBytes); }

Value *loadVector(Lanes &lanes, Value *memory, unsigned index) {
    return lanes.CreateAlignedLoad(lanes.vectorType(lanes.getFloatTy()), vectorAt(lanes, memory, index),
                                   Lanes::vectorAlignment);
}

void storeVector(Lanes &lanes, Value *vector, Value *memory, unsigned index) {
    lanes.CreateAlignedStore(vector, vectorAt(lanes, memory, index), Lanes::vectorAlignment);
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
    Lanes lanes(*routine, caller.count, caller.target);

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
        storeVector(lanes, partial[e], sums, e);
    lanes.CreateRetVoid();
    return routine;
}

// The three factors of a product are its two rows of A, then B.
constexpr unsigned factorB = 2;

unsigned depthOf(const CallInst &product) { return (product.arg_size() - 4) / 3; }

unsigned firstOperandOf(const CallInst &product, unsigned factor) { return 4 + factor * depthOf(product); }

// Neighbouring products share their factors, so those last used in a basic block stay in memory. Nothing else
// writes there, and a warp runs a block from end to end.
class StagedFactors {
public:
    // As the products before `product` left them.
    explicit StagedFactors(const CallInst &product) {
        for (const Instruction &earlier : make_range(product.getParent()->begin(), product.getIterator()))
            if (primitiveOf(&earlier) == Primitive::WarpProduct)
                for (unsigned factor = 0; factor <= factorB; ++factor)
                    claim(cast<CallInst>(earlier), factor);
    }

    // The factor's slot, and whether it must be filled.
    std::pair<unsigned, bool> claim(const CallInst &product, unsigned factor) {
        const Use *first = product.arg_begin() + firstOperandOf(product, factor);
        const Content content = {factor == factorB, {first, first + depthOf(product)}};
        auto *slot = std::ranges::find(slots, content, &Slot::content);
        const bool isNew = slot == slots.end();
        if (isNew)
            slot = std::ranges::min_element(slots, {}, &Slot::lastUse);
        *slot = {content, ++uses};
        return {slot - slots.begin(), isNew};
    }

    static Value *addressOf(Lanes &lanes, unsigned slot) {
        constexpr unsigned firstScratch = 32, slotVectors = 4,
                           perScratch = Lanes::scratchBytes / (slotVectors * vectorBytes);
        return vectorAt(lanes, lanes.scratch(firstScratch + slot / perScratch), slot % perScratch * slotVectors);
    }

private:
    using Content = std::pair<bool, SmallVector<const Value *, 4>>;
    struct Slot {
        Content content;
        unsigned lastUse = 0;
    };

    std::array<Slot, 24> slots;
    unsigned uses = 0;
};

} // namespace

Wide widenMatrixProduct(Lanes &lanes, CallInst &call, ArrayRef<Wide> operands) {
    StagedFactors staged(call);
    std::array<Value *, 3> factors = {};
    for (unsigned factor = 0; factor <= factorB; ++factor) {
        const auto [slot, isNew] = staged.claim(call, factor);
        factors[factor] = StagedFactors::addressOf(lanes, slot);
        for (unsigned j = 0; isNew && j < depthOf(call); ++j) {
            Value *vector = lanes.vectorOf(operands[firstOperandOf(call, factor) + j]);
            if (factor == factorB) // place 4(2t + e) + p gets lane 4(2p + e) + t
                vector = shuffle(lanes, vector, [](unsigned place) { return place % 4 * 8 + (place & 4) + place / 8; });
            storeVector(lanes, vector, factors[factor], j);
        }
    }

    Value *memory = lanes.scratch(1);
    for (unsigned index = 0; index < 4; ++index)
        storeVector(lanes, lanes.vectorOf(operands[index]), memory, index);
    for (const unsigned row : {0, 1})
        lanes.CreateCall(rowRoutine(lanes, depthOf(call)),
                         {vectorAt(lanes, memory, 2 * row), factors[row], factors[factorB]});

    Value *sums = PoisonValue::get(lanes.vectorType(call.getType()));
    for (unsigned index = 0; index < 4; ++index)
        sums = lanes.CreateInsertValue(
            sums, lanes.CreateBitCast(loadVector(lanes, memory, index), lanes.vectorType(lanes.getInt32Ty())), index);
    return lanes.varying(sums);
}

} // namespace microcuda::codegen
