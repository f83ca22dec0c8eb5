// No flag that makes a result poison is carried over: idle lanes compute too, on anything, and so does the first
// lane of a group, whose value is the base for the others.
#include "codegen/wide/operations.h"

#include "codegen/wide/division.h"
#include "codegen/wide/records.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>

namespace microcuda::codegen {
namespace {

class Operation {
public:
    Operation(Lanes &lanes, Instruction &instruction, ArrayRef<Wide> operands, Value *mask)
        : lanes(lanes), instruction(instruction), opcode(effectiveOpcode(instruction)),
          type(withoutPointers(instruction.getType(), instruction.getDataLayout())),
          operands(isa<CallInst>(instruction) ? operands.drop_back() : operands), mask(mask) {}

    Wide widen(const Shape &shape) {
        if (shape.isConstant() && type->isIntegerTy())
            return {shape, type, SmallVector<Value *, 4>(shape.groups(), lanes.getInt(shape.known.getConstant()))};
        if (opcode == Instruction::Freeze)
            return lanes.convert(operands[0], shape);
        return shape.isVarying() ? onVectors() : onBases(shape);
    }

private:
    // The instruction, on scalars or on vectors.
    Value *apply(ArrayRef<Value *> values, Type *result) {
        if (Instruction::isBinaryOp(opcode))
            return lanes.CreateBinOp(static_cast<Instruction::BinaryOps>(opcode), values[0], values[1]);
        if (Instruction::isCast(opcode))
            return lanes.CreateCast(static_cast<Instruction::CastOps>(opcode), values[0], result);
        if (auto *comparison = dyn_cast<CmpInst>(&instruction))
            return lanes.CreateCmp(comparison->getPredicate(), values[0], values[1]);
        if (auto *extraction = dyn_cast<ExtractValueInst>(&instruction))
            return lanes.CreateExtractValue(values[0], extraction->getIndices());
        if (opcode == Instruction::Select)
            return isa<Constant>(values[0]) && values[0]->getType()->isVectorTy()
                       ? mixLanes(lanes, cast<Constant>(values[0]), values[1], values[2])
                       : lanes.CreateSelect(values[0], values[1], values[2]);
        if (opcode == Instruction::FNeg)
            return lanes.CreateFNeg(values[0]);
        return lanes.CreateIntrinsic(result, cast<IntrinsicInst>(instruction).getIntrinsicID(), values);
    }

    bool isSignedDivision() const { return opcode == Instruction::SDiv || opcode == Instruction::SRem; }

    // A group with no active lane may have operands that would trap.
    Value *safeDivisor(Value *dividend, Value *divisor) {
        Value *traps = lanes.CreateIsNull(divisor);
        if (isSignedDivision()) {
            Value *least = lanes.getInt(APInt::getSignedMinValue(type->getIntegerBitWidth()));
            Value *isLeast = lanes.CreateICmpEQ(dividend, least);
            traps = lanes.CreateOr(traps, lanes.CreateAnd(isLeast, lanes.CreateIsNull(lanes.CreateNot(divisor))));
        }
        return lanes.CreateSelect(traps, ConstantInt::get(type, 1), divisor);
    }

    Wide onBases(const Shape &shape) {
        Wide result = {shape, type};
        if (opcode == Instruction::Select && !shape.isPlain()) {
            const Wide yes = lanes.convert(operands[1], shape);
            const Wide no = lanes.convert(operands[2], shape);
            for (auto [first, second] : zip(yes.parts, no.parts))
                result.parts.push_back(lanes.CreateSelect(operands[0].parts[0], first, second));
            return result;
        }
        const bool isExtension = opcode == Instruction::ZExt || opcode == Instruction::SExt;
        if (isExtension && shape.index) {
            Value *index = apply(lanes.vectorOf(operands[0]), lanes.vectorType(lanes.getInt32Ty()));
            return {shape, type, {ConstantInt::get(type, 0), index}};
        }

        for (unsigned first = 0; first < lanes.count; first += shape.group) {
            auto bases = map_to_vector(operands, [&](const Wide &operand) { return lanes.baseOf(operand, first); });
            if (Instruction::isIntDivRem(opcode) && shape.groups() > 1)
                bases[1] = safeDivisor(bases[0], bases[1]);
            result.parts.push_back(apply(bases, type));
        }
        if (isExtension) {
            for (const bool upwards : {true, false})
                if (result.parts.size() < shape.groups() + shape.wraps.size() &&
                    operands[0].shape.mayWrap(opcode == Instruction::SExt, upwards))
                    result.parts.push_back(wrappingLanes(operands[0], upwards));
        } else if (!shape.isPlain()) {
            for (const Wide &operand : operands)
                append_range(result.parts, drop_begin(operand.parts, operand.shape.groups()));
        }
        return result;
    }

    // The lanes whose offset takes them past the largest number, or the smallest.
    Value *wrappingLanes(const Wide &value, bool upwards) {
        const bool isSigned = opcode == Instruction::SExt;
        const unsigned width = value.shape.width();
        const LaneNumbers &offsets = value.shape.offsets;
        const int64_t farthest = upwards ? std::ranges::max(offsets) : std::ranges::min(offsets);
        const APInt largest = isSigned ? APInt::getSignedMaxValue(width) : APInt::getMaxValue(width);
        Value *safest = lanes.getInt((upwards ? largest : largest + 1) - APInt(64, farthest).trunc(width));
        const CmpInst::Predicate unsignedBeyond = upwards ? CmpInst::ICMP_UGT : CmpInst::ICMP_ULT;
        const CmpInst::Predicate beyond = isSigned ? ICmpInst::getSignedPredicate(unsignedBeyond) : unsignedBeyond;

        SmallVector<Value *, 4> near;
        for (Value *base : value.parts)
            near.push_back(lanes.CreateICmp(beyond, base, safest));
        const auto findLanes = [&] {
            Wide bases = value;
            bases.shape.offsets = {};
            APInt moving(lanes.count, 0);
            for (unsigned lane = 0; lane < lanes.count; ++lane)
                moving.setBitVal(lane, upwards ? offsets[lane] > 0 : offsets[lane] < 0);
            Value *start = lanes.vectorOf(bases);
            Value *wentBack = lanes.CreateICmp(beyond, start, lanes.vectorOf(value));
            return lanes.CreateAnd(lanes.CreateBitCast(wentBack, lanes.maskType()), moving);
        };
        return lanes.ifLikely(lanes.CreateNot(lanes.CreateOr(near)), [&] { return lanes.noLanes(); }, findLanes);
    }

    Wide onVectors() {
        if (Value *bits = onMasks())
            return lanes.fromMask(bits);
        const auto *call = dyn_cast<IntrinsicInst>(&instruction);
        if (Instruction::isIntDivRem(opcode) && !isa<Constant>(instruction.getOperand(1)))
            return lanes.varying(divide(lanes, opcode, operands[0], operands[1], mask));
        if (call && !isTriviallyVectorizable(call->getIntrinsicID()) && !isa<WithOverflowInst>(call))
            return lanes.varying(lanes.mapLanes(
                mask, operands, type, [&](Value *, ArrayRef<Value *> values) { return apply(values, type); }));

        SmallVector<Value *, 4> values;
        for (auto [index, operand] : enumerate(operands)) {
            const bool staysScalar = call ? isVectorIntrinsicWithScalarOpAtArg(call->getIntrinsicID(), index, nullptr)
                                          : opcode == Instruction::Select && index == 0 && operand.shape.isUniform();
            values.push_back(staysScalar ? operand.parts[0] : lanes.vectorOf(operand));
        }
        return lanes.varying(apply(values, lanes.vectorType(type)));
    }

    // The mask of a condition, where scalar arithmetic gives it more cheaply than vectors do.
    Value *onMasks() {
        if (auto *comparison = dyn_cast<ICmpInst>(&instruction)) {
            if (Value *bits = compareConsecutive(comparison->getPredicate(), operands[0], operands[1]))
                return bits;
            return compareConsecutive(comparison->getSwappedPredicate(), operands[1], operands[0]);
        }
        const bool isLogic = Instruction::isBitwiseLogicOp(opcode) || opcode == Instruction::Select;
        const auto isAtHand = [&](const Wide &operand) {
            auto *flags = dyn_cast_or_null<Instruction>(operand.flags);
            return operand.shape.isConstant() || (flags && flags->getParent() == lanes.GetInsertBlock());
        };
        if (!isLogic || !type->isIntegerTy(1) || all_of(operands, isAtHand))
            return nullptr;
        const auto masks = map_to_vector(operands, [&](const Wide &operand) { return lanes.maskOf(operand); });
        return opcode == Instruction::Select ? lanes.blend(masks[0], masks[1], masks[2])
                                             : apply(masks, lanes.maskType());
    }

    // Of lanes that count upwards, those below a bound are the first so many.
    Value *compareConsecutive(CmpInst::Predicate predicate, const Wide &value, const Wide &bound) {
        if (!value.shape.isPlain() || value.shape.width() < 8)
            return nullptr;
        unsigned size = std::min<unsigned>(value.shape.group, McWarpSize); // so that 1 << size fits
        while (size >= Shape::smallestGroup &&
               !(value.shape.regrouped(size).stride() == 1 && bound.shape.isUniformIn(size)))
            size /= 2;
        const bool isEquality = ICmpInst::isEquality(predicate);
        if (size < Shape::smallestGroup ||
            (!isEquality && value.shape.regrouped(size).mayWrap(ICmpInst::isSigned(predicate), true)))
            return nullptr;

        const bool inverts = predicate == CmpInst::ICMP_NE || ICmpInst::isGT(predicate) || ICmpInst::isGE(predicate);
        const CmpInst::Predicate below = inverts ? CmpInst::getInversePredicate(predicate) : predicate;
        const auto constant = [&](uint64_t number) { return ConstantInt::get(value.type, number); };
        Value *result = nullptr;
        for (unsigned first = 0; first < lanes.count; first += size) {
            Value *base = lanes.baseOf(value, first);
            Value *limit = lanes.baseOf(bound, first);
            Value *distance = lanes.CreateSub(limit, base);
            const unsigned inclusive = ICmpInst::isLE(below) ? 1 : 0;
            Value *steps = lanes.CreateBinaryIntrinsic(Intrinsic::umin, distance, constant(size - inclusive));
            Value *bit =
                lanes.CreateShl(lanes.getInt64(1 + inclusive), lanes.CreateZExtOrTrunc(steps, lanes.getInt64Ty()));
            Value *bits = isEquality ? bit
                                     : lanes.CreateSelect(lanes.CreateICmp(below, base, limit),
                                                          lanes.CreateSub(bit, lanes.getInt64(1)), lanes.getInt64(0));
            bits = lanes.CreateShl(lanes.CreateZExt(lanes.lanesFrom(bits, 0, size), lanes.maskType()), first);
            result = result ? lanes.CreateOr(result, bits) : bits;
        }
        return inverts ? lanes.CreateNot(result) : result;
    }

    Lanes &lanes;
    Instruction &instruction;
    unsigned opcode;
    Type *type;
    ArrayRef<Wide> operands;
    Value *mask;
};

} // namespace

Wide widenOperation(Lanes &lanes, Instruction &instruction, ArrayRef<Wide> operands, const Shape &shape, Value *mask) {
    return Operation(lanes, instruction, operands, mask).widen(shape);
}

} // namespace microcuda::codegen
