#include "codegen/wide/lanes.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/VectorTypeUtils.h>

namespace microcuda::codegen {
namespace {

// Results of a lane loop use the scratch memory from here on, and its operands that below.
constexpr unsigned firstResultScratch = 16;

Constant *number(Type *type, int64_t value) {
    return ConstantInt::get(type, APInt(64, value).sextOrTrunc(type->getScalarSizeInBits()));
}

} // namespace

Lanes::Lanes(Function &function, unsigned count, CpuTarget target)
    : IRBuilder(function.getContext(), TargetFolder(function.getDataLayout())), function(function), count(count),
      target(target) {
    SetInsertPoint(newBlock("entry"));
}

Value *Lanes::intersect(Value *left, Value *right) {
    if (isFull(left) || isFull(right))
        return isFull(left) ? right : left;
    return CreateAnd(left, right);
}

Value *Lanes::lanesFrom(Value *mask, unsigned first, unsigned size) {
    return CreateTrunc(first == 0 ? mask : CreateLShr(mask, first), getIntNTy(size));
}

Value *Lanes::asWord(Value *mask) { return CreateZExt(mask, getIntNTy(std::max(count, 32U))); }

Value *Lanes::firstLane(Value *mask) {
    return CreateTrunc(CreateBinaryIntrinsic(Intrinsic::cttz, asWord(mask), getTrue()), getInt32Ty());
}

Value *Lanes::hasLane(Value *mask, Value *lane) {
    Value *word = asWord(mask);
    return CreateTrunc(CreateLShr(word, CreateZExt(lane, word->getType())), getInt1Ty());
}

Value *Lanes::flagsOf(Value *mask) {
    const unsigned size = mask->getType()->getIntegerBitWidth();
    if (hasMaskRegisters() || isa<Constant>(mask))
        return CreateBitCast(mask, FixedVectorType::get(getInt1Ty(), size));
    // Left to itself LLVM would expand the mask to bytes first. AVX2 needs only a shift: its blends read the sign.
    const bool shifts = target == CpuTarget::X86V3;
    SmallVector<uint32_t, McWarpSize> selectors;
    for (unsigned lane = 0; lane < size; ++lane)
        selectors.push_back(shifts ? 31 - lane : 1U << lane);
    Value *selector = ConstantDataVector::get(getContext(), selectors);
    Value *copies = CreateVectorSplat(size, CreateZExt(mask, getInt32Ty()));
    return shifts ? CreateIsNeg(CreateShl(copies, selector)) : CreateICmpEQ(CreateAnd(copies, selector), selector);
}

Type *Lanes::vectorType(Type *type) const { return toVectorizedTy(type, ElementCount::getFixed(count)); }

SmallVector<Type *, 4> Lanes::partTypes(const Shape &shape, Type *type) {
    if (shape.isVarying())
        return {type->isIntegerTy(1) ? maskType() : vectorType(type)};
    SmallVector<Type *, 4> types(shape.groups(), type);
    types.append(shape.wraps.size(), maskType());
    if (shape.index)
        types.push_back(vectorType(getInt32Ty()));
    return types;
}

Wide Lanes::uniform(Value *scalar) {
    return {Shape::uniform(count, KnownBits(scalar->getType()->getScalarSizeInBits())), scalar->getType(), {scalar}};
}

Wide Lanes::varying(Value *vector) {
    Type *type = toScalarizedTy(vector->getType());
    if (type->isIntegerTy(1))
        return {Shape::varying(), type, {CreateBitCast(vector, maskType())}, vector};
    return {Shape::varying(), type, {vector}};
}

Wide Lanes::fromMask(Value *mask) { return {Shape::varying(), getInt1Ty(), {mask}}; }

Value *Lanes::constantVector(Type *type, const LaneNumbers &numbers) {
    SmallVector<Constant *, McWarpSize> elements;
    for (unsigned lane = 0; lane < count; ++lane)
        elements.push_back(number(type, numbers[lane]));
    return ConstantVector::get(elements);
}

Value *Lanes::concatenate(ArrayRef<Value *> vectors) {
    return vectors.size() == 1 ? vectors[0] : concatenateVectors(*this, vectors);
}

Value *Lanes::vectorOf(const Wide &value) {
    const Shape &shape = value.shape;
    if (value.type->isIntegerTy(1)) {
        // A vector of i1 that crosses blocks gets packed into bytes, unless LLVM can repeat the comparison.
        auto *flags = dyn_cast_or_null<Instruction>(value.flags);
        if (flags && (flags->getParent() == GetInsertBlock() || isa<CmpInst>(flags) || hasMaskRegisters()))
            return flags;
        return flagsOf(maskOf(value));
    }
    if (shape.isVarying())
        return value.parts[0];

    SmallVector<Value *, 4> groups;
    for (unsigned group = 0; group < shape.groups(); ++group)
        groups.push_back(CreateVectorSplat(shape.group, value.parts[group]));
    Value *vector = concatenate(groups);
    Type *type = vector->getType();
    if (shape.offsets != LaneNumbers{})
        vector = CreateAdd(vector, constantVector(value.type, shape.offsets));
    for (auto [wrap, mask] : zip(shape.wraps, value.wrapMasks()))
        vector = CreateAdd(vector, CreateSelect(flagsOf(mask), number(type, wrap), number(type, 0)));
    if (!shape.index)
        return vector;
    Value *index = CreateIntCast(value.parts.back(), type, shape.index->isSigned);
    return CreateAdd(vector, CreateMul(index, number(type, shape.index->scale)));
}

Value *Lanes::maskOf(const Wide &condition) {
    const Shape &shape = condition.shape;
    if (shape.isVarying())
        return condition.parts[0];
    Value *mask = nullptr;
    for (unsigned first = 0; first < count; first += shape.group) {
        APInt unlikeBase(count, 0);
        for (unsigned lane = first; lane < first + shape.group; ++lane)
            unlikeBase.setBitVal(lane, shape.offsets[lane] != 0);
        const APInt group = APInt::getBitsSet(count, first, first + shape.group);
        Value *bits =
            CreateSelect(condition.parts[first / shape.group], getInt(group ^ unlikeBase), getInt(unlikeBase));
        mask = mask ? CreateOr(mask, bits) : bits;
    }
    return mask;
}

Value *Lanes::baseOf(const Wide &value, unsigned lane) {
    Value *base = value.parts[lane / value.shape.group];
    const int64_t offset = value.shape.offsets[lane];
    return offset == 0 ? base : CreateAdd(base, number(value.type, offset));
}

Wide Lanes::convert(const Wide &value, const Shape &shape) {
    if (shape.isVarying()) {
        if (value.shape.isVarying())
            return value;
        return value.type->isIntegerTy(1) ? fromMask(maskOf(value)) : varying(vectorOf(value));
    }
    Wide converted = {shape, value.type};
    for (unsigned first = 0; first < count; first += shape.group)
        converted.parts.push_back(baseOf(value, first));
    SmallVector<Value *, Shape::maxWraps> unused(value.wrapMasks());
    for (const int64_t wrap : shape.wraps) {
        size_t match = 0;
        while (match < unused.size() && !(unused[match] && value.shape.wraps[match] == wrap))
            ++match;
        converted.parts.push_back(match < unused.size() ? std::exchange(unused[match], nullptr) : noLanes());
    }
    if (shape.index)
        converted.parts.push_back(value.shape.index ? value.parts.back() : splat(getInt32(0)));
    return converted;
}

Value *Lanes::blend(Value *mask, Value *taken, Value *others) {
    if (isFull(mask))
        return taken;
    if (taken->getType()->isVectorTy())
        return CreateSelect(flagsOf(mask), taken, others);
    Value *kept = CreateAnd(others, CreateNot(mask));
    return CreateOr(CreateAnd(taken, mask), kept);
}

// Unless the load is volatile, LLVM turns the three into AVX2's masked store, which is many times slower on AMD's CPUs.
Value *Lanes::loadForBlending(Type *type, Value *pointer, Align alignment) {
    return CreateAlignedLoad(type, pointer, alignment, /*isVolatile=*/target == CpuTarget::X86V3);
}

void Lanes::ifThen(Value *condition, function_ref<void()> then, function_ref<void()> otherwise) {
    BasicBlock *yes = newBlock("then");
    BasicBlock *no = newBlock("else");
    BasicBlock *after = otherwise ? newBlock("endif") : no;
    CreateCondBr(condition, yes, no);
    SetInsertPoint(yes);
    then();
    CreateBr(after);
    if (otherwise) {
        SetInsertPoint(no);
        otherwise();
        CreateBr(after);
    }
    after->moveAfter(&function.back());
    SetInsertPoint(after);
}

Value *Lanes::ifLikely(Value *condition, function_ref<Value *()> usual, function_ref<Value *()> rare) {
    if (auto *known = dyn_cast<ConstantInt>(condition))
        return known->isOne() ? usual() : rare();
    SmallVector<std::pair<Value *, BasicBlock *>, 2> results;
    const auto run = [&](function_ref<Value *()> way) {
        Value *result = way();
        results.emplace_back(result, GetInsertBlock());
    };
    BasicBlock *deciding = GetInsertBlock();
    ifThen(condition, [&] { run(usual); }, [&] { run(rare); });
    deciding->getTerminator()->setMetadata(LLVMContext::MD_prof, MDBuilder(getContext()).createLikelyBranchWeights());
    if (!results[0].first)
        return nullptr;
    PHINode *either = CreatePHI(results[0].first->getType(), 2);
    for (auto [result, block] : results)
        either->addIncoming(result, block);
    return either;
}

void Lanes::repeat(Value *begin, Value *end, Value *step, function_ref<void(Value *)> body) {
    BasicBlock *before = GetInsertBlock();
    BasicBlock *head = newBlock("repeat");
    CreateBr(head);
    SetInsertPoint(head);
    PHINode *counter = CreatePHI(begin->getType(), 2);
    body(counter);
    Value *next = CreateNUWAdd(counter, step);
    counter->addIncoming(begin, before);
    counter->addIncoming(next, GetInsertBlock());
    BasicBlock *after = newBlock("repeated");
    CreateCondBr(CreateICmpULT(next, end), head, after);
    SetInsertPoint(after);
}

Value *Lanes::scratch(unsigned number) {
    if (scratches.size() <= number)
        scratches.resize(number + 1);
    if (!scratches[number]) {
        AllocaInst *memory =
            createVariable(function, ArrayType::get(getInt8Ty(), scratchBytes * divideCeil(count, McWarpSize)));
        memory->setAlignment(vectorAlignment);
        scratches[number] = memory;
    }
    return scratches[number];
}

// `spilled` holds the value's vector, if it has one.
Value *Lanes::laneOf(const Wide &value, Value *lane, Value *spilled) {
    const Shape &shape = value.shape;
    Type *type = value.type;
    const auto element = [&](Type *of, Value *array) {
        return CreateLoad(of, CreateGEP(of, array, CreateZExt(lane, getInt64Ty())));
    };
    if (type->isIntegerTy(1))
        return hasLane(maskOf(value), lane);
    if (shape.isVarying())
        return element(type, spilled);

    Value *result = value.parts[0];
    for (unsigned group = 1; group < shape.groups(); ++group)
        result = CreateSelect(CreateICmpUGE(lane, getInt32(group * shape.group)), value.parts[group], result);
    if (const std::optional<int64_t> stride = shape.stride(); stride && *stride != 0) {
        Value *steps = CreateZExtOrTrunc(shape.groups() == 1 ? lane : CreateAnd(lane, shape.group - 1), type);
        result = CreateAdd(result, CreateMul(steps, number(type, *stride)));
    } else if (shape.offsets != LaneNumbers{}) {
        auto *offsets = cast<Constant>(constantVector(type, shape.offsets));
        auto *table =
            new GlobalVariable(*function.getParent(), offsets->getType(), true, GlobalValue::PrivateLinkage, offsets);
        result = CreateAdd(result, element(type, table));
    }
    for (auto [wrap, mask] : zip(shape.wraps, value.wrapMasks()))
        result = CreateAdd(result, CreateSelect(hasLane(mask, lane), number(type, wrap), number(type, 0)));
    if (!shape.index)
        return result;
    Value *index = CreateIntCast(element(getInt32Ty(), spilled), type, shape.index->isSigned);
    return CreateAdd(result, CreateMul(index, number(type, shape.index->scale)));
}

void Lanes::forEachLane(Value *mask, ArrayRef<Wide> operands, LaneBody body) { loopOverLanes(mask, operands, 1, body); }

void Lanes::forEachLaneQuickly(Value *mask, ArrayRef<Wide> operands, LaneBody body) {
    constexpr unsigned unrolled = 8;
    if (savesCode || count < unrolled)
        return forEachLane(mask, operands, body);
    const auto all = [&] { loopOverLanes(allLanes(), operands, unrolled, body); };
    isFull(mask) ? all() : ifThen(CreateICmpEQ(mask, allLanes()), all, [&] { forEachLane(mask, operands, body); });
}

void Lanes::loopOverLanes(Value *mask, ArrayRef<Wide> operands, unsigned unrolled, LaneBody body) {
    SmallVector<Value *, 4> spills;
    for (const Wide &operand : operands) {
        const bool hasVector = operand.parts.back()->getType()->isVectorTy();
        spills.push_back(hasVector ? scratch(spills.size()) : nullptr);
        if (hasVector)
            CreateAlignedStore(operand.parts.back(), spills.back(), vectorAlignment);
    }
    const auto runLane = [&](Value *lane) {
        SmallVector<Value *, 4> values;
        for (auto [operand, spilled] : zip(operands, spills))
            values.push_back(laneOf(operand, lane, spilled));
        body(lane, values);
    };
    if (isFull(mask)) {
        return repeat(getInt32(0), getInt32(count), getInt32(unrolled), [&](Value *first) {
            for (unsigned step = 0; step < unrolled; ++step)
                runLane(CreateNUWAdd(first, getInt32(step)));
        });
    }

    BasicBlock *before = GetInsertBlock();
    BasicBlock *head = newBlock("lane");
    CreateBr(head);
    SetInsertPoint(head);
    PHINode *left = CreatePHI(maskType(), 2);
    runLane(firstLane(left));
    Value *rest = CreateAnd(left, CreateSub(left, getIntN(count, 1)));
    left->addIncoming(mask, before);
    left->addIncoming(rest, GetInsertBlock());
    BasicBlock *after = newBlock("lanes.done");
    CreateCondBr(CreateIsNotNull(rest), head, after);
    SetInsertPoint(after);
}

Value *Lanes::mapLanes(Value *mask, ArrayRef<Wide> operands, Type *type,
                       function_ref<Value *(Value *, ArrayRef<Value *>)> body) {
    const ArrayRef<Type *> fields = getContainedTypes(type);
    const auto storedAs = [&](Type *field) { return field->isIntegerTy(1) ? getInt8Ty() : field; };
    forEachLane(mask, operands, [&](Value *lane, ArrayRef<Value *> values) {
        Value *result = body(lane, values);
        for (auto [index, field] : enumerate(fields)) {
            Value *value = CreateZExt(type->isStructTy() ? CreateExtractValue(result, index) : result, storedAs(field));
            CreateStore(value, CreateGEP(value->getType(), scratch(firstResultScratch + index),
                                         CreateZExt(lane, getInt64Ty())));
        }
    });
    Value *all = PoisonValue::get(vectorType(type));
    for (auto [index, field] : enumerate(fields)) {
        Value *stored =
            CreateAlignedLoad(vectorType(storedAs(field)), scratch(firstResultScratch + index), vectorAlignment);
        Value *vector = CreateTrunc(stored, vectorType(field));
        all = type->isStructTy() ? CreateInsertValue(all, vector, index) : vector;
    }
    return all;
}

} // namespace microcuda::codegen
