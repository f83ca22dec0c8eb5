// WarpProduct. Kernels unroll dozens of these, and written out they would be slow to compile and too large for the
// CPU's instruction cache. So the operands are staged in memory, and routines that all products share do the work.
#include "codegen/kernel.h"
#include "codegen/wide/operations.h"
#include "codegen/wide/records.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <array>

namespace microcuda::codegen {
namespace {

constexpr unsigned vectorBytes = McWarpSize * sizeof(float);

// A product's operands: four sums, then the factors, which are its two rows of A and then B.
enum Operand : uint8_t { Sums, UpperRow, LowerRow, Columns, OperandCount };

constexpr unsigned sumCount = 4;

ArrayRef<Use> usesOf(const CallInst &product, unsigned operand) {
    const ArrayRef<Use> all(product.arg_begin(), product.arg_end());
    const size_t each = (all.size() - sumCount) / 3;
    return operand == Sums ? all.take_front(sumCount) : all.slice(sumCount + (operand - UpperRow) * each, each);
}

Value *loadFloats(Lanes &lanes, Value *memory, unsigned vector, unsigned first = 0, unsigned count = McWarpSize) {
    Value *address = offsetBy(lanes, memory, vector * vectorBytes + first * sizeof(float));
    return lanes.CreateAlignedLoad(FixedVectorType::get(lanes.getFloatTy(), count), address,
                                   commonAlignment(Lanes::vectorAlignment, first * sizeof(float)));
}

void store(Lanes &lanes, Value *values, Value *memory, unsigned vector, unsigned first = 0) {
    lanes.CreateAlignedStore(values, offsetBy(lanes, memory, vector * vectorBytes + first * sizeof(float)),
                             commonAlignment(Lanes::vectorAlignment, first * sizeof(float)));
}

Value *shuffle(Lanes &lanes, Value *vector, unsigned count, function_ref<int(unsigned place)> sourceOf) {
    return lanes.CreateShuffleVector(vector, map_to_vector(seq(count), sourceOf));
}

// Regroups a vector of B so that what a quad needs for one step lies together: place 4(2t + e) + p gets lane
// 4(2p + e) + t.
Value *byStep(Lanes &lanes, Value *vector) {
    return shuffle(lanes, vector, McWarpSize, [](unsigned place) { return place % 4 * 8 + (place & 4) + place / 8; });
}

// Calls the routine of that name with pointers, and has `emit` write it the first time.
void callRoutine(Lanes &caller, const std::string &name, ArrayRef<Value *> pointers,
                 function_ref<void(Lanes &, Function &)> emit) {
    Module &module = *caller.function.getParent();
    Function *routine = module.getFunction(name);
    if (!routine) {
        const SmallVector<Type *> parameters(pointers.size(), caller.getPtrTy());
        routine = Function::Create(FunctionType::get(caller.getVoidTy(), parameters, false), Function::InternalLinkage,
                                   name, module);
        Lanes lanes(*routine, caller.count, caller.target);
        emit(lanes, *routine);
        lanes.CreateRetVoid();
    }
    caller.CreateCall(routine, pointers);
}

// Without F16C, a half's bits are moved into place and the exponent is put right by a multiplication.
Value *halvesToFloats(Lanes &lanes, Value *halves) {
    Type *floats = halves->getType()->getWithNewType(lanes.getFloatTy());
    if (lanes.target != CpuTarget::X86V2)
        return lanes.CreateFPExt(lanes.CreateBitCast(halves, floats->getWithNewType(lanes.getHalfTy())), floats);
    Type *words = floats->getWithNewType(lanes.getInt32Ty());
    Value *bits = lanes.CreateAnd(lanes.CreateShl(lanes.CreateSExt(halves, words), 13), 0x8FFFFFFF);
    Value *exponent = ConstantInt::get(words, 0x1F << 23);
    Value *isSpecial = lanes.CreateICmpEQ(lanes.CreateAnd(bits, exponent), exponent);
    bits = lanes.CreateSelect(isSpecial, lanes.CreateOr(bits, 0xFF << 23), bits);
    return lanes.CreateFMul(lanes.CreateBitCast(bits, floats), ConstantFP::get(floats, 0x1p112));
}

// Each vector of pairs becomes two of floats, in place. A quad's eight halves are in the order of the steps.
void unpackHalves(Lanes &lanes, Value *memory, unsigned pairs, bool isColumns) {
    Type *halves = FixedVectorType::get(lanes.getInt16Ty(), 2 * McWarpSize);
    for (const unsigned pair : reverse(seq(pairs))) {
        Value *quads = halvesToFloats(lanes, lanes.CreateBitCast(loadFloats(lanes, memory, pair), halves));
        if (isColumns) { // quad 2p + e gives element p of sixteen records: eight steps for each e
            const auto twoQuads = [&](unsigned p) {
                return lanes.CreateShuffleVector(quads, createSequentialMask(16 * p, 16, 0));
            };
            quads = joinRecords(lanes, map_to_vector(seq(4U), twoQuads));
        }
        for (const unsigned j : {0, 1}) {
            const auto sourceOf = [&](unsigned place) {
                const unsigned chunk = place / 4;
                return 4 * (isColumns ? chunk % 2 * 8 + 4 * j + chunk / 2 : 2 * chunk + j) + place % 4;
            };
            store(lanes, shuffle(lanes, quads, McWarpSize, sourceOf), memory, 2 * pair + j);
        }
    }
}

// Factors this short have a product that fits a float's digits, so a sum in double rounds to what an fma gives.
Value *multiplyAdd(Lanes &lanes, Value *a, Value *b, Value *c) {
    if (lanes.target != CpuTarget::X86V2)
        return lanes.CreateIntrinsic(Intrinsic::fma, {c->getType()}, {a, b, c});
    const auto extended = [&](Value *x) {
        return lanes.CreateFPExt(x, x->getType()->getWithNewType(lanes.getDoubleTy()));
    };
    return lanes.CreateFPTrunc(lanes.CreateFAdd(lanes.CreateFMul(extended(a), extended(b)), extended(c)), c->getType());
}

// Works on one register's worth of lanes at a time. Each pass keeps eight sums in registers: enough to hide the
// latency, and as many as leave room for the factors with AVX2.
void multiply(Lanes &lanes, Function &routine, unsigned depth) {
    struct Strip {
        unsigned row, first;
        std::array<Value *, 2> sums;
        Value *a;
    };
    const unsigned width = vectorRegistersOf(lanes.target).bytes / sizeof(float);
    Value *sums = routine.getArg(Sums);
    std::array<Strip, 4> strips = {};
    for (unsigned next = 0; next < 2 * McWarpSize;) {
        for (Strip &strip : strips) {
            strip = {next / McWarpSize, next % McWarpSize};
            next += width;
            for (const unsigned e : {0, 1})
                strip.sums[e] = loadFloats(lanes, sums, 2 * strip.row + e, strip.first, width);
        }
        for (unsigned step = 0; step < 4 * depth; ++step) {
            const unsigned j = step / 4, t = step % 4;
            const auto column = [&](unsigned e) {
                Value *four = loadFloats(lanes, routine.getArg(Columns), j, 4 * (2 * t + e), 4);
                return shuffle(lanes, four, width, [](unsigned lane) { return lane % 4; });
            };
            const std::array b = {column(0), column(1)};
            for (Strip &strip : strips) {
                if (t == 0)
                    strip.a = loadFloats(lanes, routine.getArg(UpperRow + strip.row), j, strip.first, width);
                Value *a = shuffle(lanes, strip.a, width, [&](unsigned lane) { return lane / 4 * 4 + t; });
                for (const unsigned e : {0, 1})
                    strip.sums[e] = multiplyAdd(lanes, a, b[e], strip.sums[e]);
            }
        }
        for (const Strip &strip : strips)
            for (const unsigned e : {0, 1})
                store(lanes, strip.sums[e], sums, 2 * strip.row + e, strip.first);
    }
}

// Neighbouring products share their factors and carry on each other's sums, so what was last used in a basic block
// stays in memory. Nothing else writes there, and a warp runs a block from end to end.
class Stage {
public:
    // As the products before `product` left it.
    explicit Stage(const CallInst &product) {
        for (const Instruction &earlier : make_range(product.getParent()->begin(), product.getIterator()))
            if (primitiveOf(&earlier) == Primitive::WarpProduct)
                for (unsigned operand = 0; operand < OperandCount; ++operand)
                    claim(cast<CallInst>(earlier), operand);
    }

    // The operand's slot, and whether it must be filled.
    std::pair<unsigned, bool> claim(const CallInst &product, unsigned operand) {
        const ArrayRef<Use> uses = usesOf(product, operand);
        Content content = {operand == LowerRow ? unsigned{UpperRow} : operand, {uses.begin(), uses.end()}};
        if (operand == Sums)
            content.second = {producerOf(uses)};
        auto *slot = std::ranges::find(slots, content, &Slot::content);
        const bool isNew = slot == slots.end();
        if (isNew)
            slot = std::ranges::min_element(slots, {}, &Slot::lastUse);
        *slot = {operand == Sums ? Content(Sums, {&product}) : content, ++clock};
        return {slot - slots.begin(), isNew};
    }

    static Value *addressOf(Lanes &lanes, unsigned slot) {
        constexpr unsigned firstScratch = 32, slotBytes = 4 * vectorBytes, perScratch = Lanes::scratchBytes / slotBytes;
        return offsetBy(lanes, lanes.scratch(firstScratch + slot / perScratch), slot % perScratch * slotBytes);
    }

private:
    using Content = std::pair<unsigned, SmallVector<const Value *, 4>>; // sums are named by the product that made them
    struct Slot {
        Content content;
        unsigned lastUse = 0;
    };

    // The product whose results these are, in order; or null.
    static const Value *producerOf(ArrayRef<Use> sums) {
        const Value *producer = nullptr;
        for (auto [index, sum] : enumerate(sums)) {
            const auto *bits = dyn_cast<BitCastInst>(sum);
            const auto *field = bits ? dyn_cast<ExtractValueInst>(bits->getOperand(0)) : nullptr;
            if (!field || field->getIndices()[0] != index || (producer && producer != field->getAggregateOperand()))
                return nullptr;
            producer = field->getAggregateOperand();
        }
        return producer;
    }

    std::array<Slot, 48> slots;
    unsigned clock = 0;
};

} // namespace

Wide widenMatrixProduct(Lanes &lanes, CallInst &call, ArrayRef<Wide> operands) {
    const unsigned given = usesOf(call, Columns).size();
    const bool arePairs = usesOf(call, Columns)[0]->getType()->isIntegerTy();
    Stage stage(call);
    std::array<Value *, OperandCount> places = {};
    for (unsigned operand = 0; operand < OperandCount; ++operand) {
        const auto [slot, isNew] = stage.claim(call, operand);
        places[operand] = Stage::addressOf(lanes, slot);
        if (!isNew)
            continue;
        const bool isColumns = operand == Columns;
        for (auto [index, use] : enumerate(usesOf(call, operand))) {
            Value *vector = lanes.vectorOf(operands[use.getOperandNo()]);
            store(lanes, isColumns && !arePairs ? byStep(lanes, vector) : vector, places[operand], index);
        }
        if (arePairs && operand != Sums)
            callRoutine(
                lanes, (isColumns ? "unpack.columns." : "unpack.row.") + std::to_string(given), places[operand],
                [&](Lanes &inner, Function &routine) { unpackHalves(inner, routine.getArg(0), given, isColumns); });
    }
    const unsigned depth = arePairs ? 2 * given : given;
    callRoutine(lanes, "multiply." + std::to_string(depth), places,
                [&](Lanes &inner, Function &routine) { multiply(inner, routine, depth); });

    Value *sums = PoisonValue::get(lanes.vectorType(call.getType()));
    for (unsigned index = 0; index < sumCount; ++index) {
        Value *bits = lanes.CreateBitCast(loadFloats(lanes, places[Sums], index), lanes.vectorType(lanes.getInt32Ty()));
        sums = lanes.CreateInsertValue(sums, bits, index);
    }
    return lanes.varying(sums);
}

} // namespace microcuda::codegen
