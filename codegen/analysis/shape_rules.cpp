// Every rule keeps one promise, on which widening relies: if the result has bases, each is the instruction applied
// to the operands' bases, once those are regrouped like the result.
#include "codegen/analysis/shape_rules.h"

#include "codegen/checks.h"
#include "codegen/kernel.h"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

namespace microcuda::codegen {
namespace {

unsigned widthOf(Type *type, const DataLayout &layout) {
    return type->isSingleValueType() ? layout.getTypeSizeInBits(type).getFixedValue() : 1;
}

class Rules {
public:
    Rules(Instruction &instruction, ArrayRef<Shape> operands, unsigned lanes)
        : instruction(instruction), layout(instruction.getDataLayout()), opcode(effectiveOpcode(instruction)),
          width(widthOf(instruction.getType(), layout)), operands(operands), lanes(lanes) {}

    Shape apply() const {
        if (const std::optional<Primitive> primitive = primitiveOf(&instruction))
            return ofPrimitive(*primitive);
        if (auto *call = dyn_cast<CallInst>(&instruction); call && call->hasFnAttr(oncePerWarpAttribute))
            return unknownUniform();
        if (isCheckNote(&instruction) && operands[1].isUniform() && operands[2].isUniform())
            return unknownUniform();
        if (!isa<LoadInst>(instruction) && instruction.mayReadOrWriteMemory())
            return Shape::varying();

        if (Shape shape = withinGroups(lanes); !shape.isVarying())
            return shape;
        if (Shape shape = folded(); !shape.isVarying())
            return shape;
        // Offsets and groups are both precise. Of the two, offsets leave less to do at run time.
        Shape sum = linear();
        if (sum.isPlain())
            return sum;
        for (unsigned size = lanes; size >= Shape::smallestGroup; size /= 2) {
            if (Shape shape = withinGroups(size); !shape.isVarying())
                return shape;
            if (Shape shape = byLowParts(size); !shape.isVarying())
                return shape;
        }
        return sum;
    }

private:
    Shape unknownUniform() const { return Shape::uniform(lanes, KnownBits(width)); }

    Shape ofPrimitive(Primitive primitive) const {
        const auto uniformIf = [&](bool condition) { return condition ? unknownUniform() : Shape::varying(); };
        switch (primitive) {
        case Primitive::ActiveMask:
        case Primitive::BarrierCount:
            return unknownUniform();
        case Primitive::WarpBallot:
        case Primitive::WarpReduce:
            return uniformIf(operands[0].isUniform());
        case Primitive::WarpShuffle:
            return uniformIf(operands[1].isUniform() || operands[2].isUniform());
        case Primitive::WarpPermute:
            return uniformIf(operands[0].isUniform() || operands[1].isUniform());
        default:
            return Shape::varying();
        }
    }

    KnownBits knownBits(unsigned size) const {
        const auto operand = [&](unsigned index) { return operands[index].regrouped(size).known; };
        if (!instruction.getType()->isIntOrPtrTy())
            return {width};
        switch (opcode) {
        case Instruction::Add:
            return KnownBits::add(operand(0), operand(1));
        case Instruction::Sub:
            return KnownBits::sub(operand(0), operand(1));
        case Instruction::Mul:
            return KnownBits::mul(operand(0), operand(1));
        case Instruction::And:
            return operand(0) & operand(1);
        case Instruction::Or:
            return operand(0) | operand(1);
        case Instruction::Xor:
            return operand(0) ^ operand(1);
        case Instruction::Shl:
            return KnownBits::shl(operand(0), operand(1));
        case Instruction::LShr:
            return KnownBits::lshr(operand(0), operand(1));
        case Instruction::AShr:
            return KnownBits::ashr(operand(0), operand(1));
        case Instruction::UDiv:
            return KnownBits::udiv(operand(0), operand(1));
        case Instruction::URem:
            return KnownBits::urem(operand(0), operand(1));
        case Instruction::ZExt:
        case Instruction::Trunc:
        case Instruction::Freeze:
            return operand(0).zextOrTrunc(width);
        case Instruction::SExt:
            return operand(0).sext(width);
        case Instruction::Select:
            return operand(1).intersectWith(operand(2));
        default:
            return {width};
        }
    }

    bool haveGroupsOf(unsigned size) const {
        return all_of(operands, [&](const Shape &shape) { return shape.isPlain() && shape.group >= size; });
    }

    Shape result(unsigned size, const LaneNumbers &values) const {
        return Shape{lanes, size}.withLanes(values, knownBits(size));
    }

    // Any operation gives the same result for lanes that have the same operands.
    Shape withinGroups(unsigned size) const {
        const bool alike = all_of(operands, [&](const Shape &shape) { return shape.isUniformIn(size); });
        return alike ? result(size, {}) : Shape::varying();
    }

    // Arithmetic on the lane number alone is done here and now.
    Shape folded() const {
        if (!instruction.getType()->isIntegerTy() || width > 64 || isa<LoadInst>(instruction))
            return Shape::varying();
        for (auto [operand, shape] : zip(instruction.operands(), operands))
            if (!isa<Constant>(operand) && !(operand->getType()->isIntegerTy() && shape.isConstant()))
                return Shape::varying();

        SmallVector<APInt, McWarpSize> values;
        for (unsigned lane = 0; lane < lanes; ++lane) {
            SmallVector<Constant *, 4> constants;
            for (auto [operand, shape] : zip(instruction.operands(), operands))
                constants.push_back(isa<Constant>(operand)
                                        ? cast<Constant>(operand)
                                        : ConstantInt::get(operand->getType(), shape.constantAt(lane)));
            Constant *value = ConstantFoldInstOperands(&instruction, constants, layout);
            if (!isa_and_nonnull<ConstantInt, UndefValue>(value))
                return Shape::varying();
            // Poison belongs to a lane that does not get here, or that discards the result.
            values.push_back(isa<UndefValue>(value) ? APInt(width, 0) : value->getUniqueInteger());
        }
        return Shape::constant(values);
    }

    Shape linear() const {
        if (opcode == Instruction::Freeze)
            return operands[0];
        if (opcode == Instruction::Select)
            return operands[0].isUniform() ? join(operands[1], operands[2]) : Shape::varying();
        if (width > 64 || !instruction.getType()->isIntOrPtrTy())
            return Shape::varying();

        const auto *constant =
            isa<BinaryOperator>(instruction) ? dyn_cast<ConstantInt>(instruction.getOperand(1)) : nullptr;
        switch (opcode) {
        case Instruction::Add:
            return operands[0] + operands[1];
        case Instruction::Sub:
            return operands[0] + operands[1].scaled(-1);
        case Instruction::Xor:
            return constant && constant->isMinusOne() ? operands[0].scaled(-1) + operands[1] : Shape::varying();
        case Instruction::Mul:
            return constant ? operands[0].scaled(constant->getSExtValue()) : Shape::varying();
        case Instruction::Shl:
            return constant && constant->getValue().ult(width) ? operands[0].scaled(1ULL << constant->getZExtValue())
                                                               : Shape::varying();
        case Instruction::Trunc:
            return operands[0].truncated(width);
        case Instruction::ZExt:
        case Instruction::SExt:
            return extension(opcode == Instruction::SExt);
        default:
            return Shape::varying();
        }
    }

    Shape extension(bool isSigned) const {
        const unsigned from = widthOf(instruction.getOperand(0)->getType(), layout);
        if (operands[0].isPlain() || width != 64 || from == 1 || from > 32)
            return operands[0].extended(width, isSigned);
        const bool isNonNegative = isa<PossiblyNonNegInst>(instruction) && instruction.hasNonNeg();
        return Shape::indexed(lanes, isSigned || from < 32 || isNonNegative);
    }

    // Operations that treat the high bits, which a group shares, apart from the low bits, which are known.
    Shape byLowParts(unsigned size) const {
        if (!isa<BinaryOperator, ICmpInst>(instruction) || !haveGroupsOf(size) || operands[0].width() > 64)
            return Shape::varying();
        const Shape left = operands[0].regrouped(size);
        const Shape right = operands[1].regrouped(size);
        if (Instruction::isBitwiseLogicOp(opcode))
            return bitwise(left, right);
        if (auto *comparison = dyn_cast<ICmpInst>(&instruction)) {
            const bool agree = lanesAgree(comparison->getPredicate(), left, right) ||
                               lanesAgree(comparison->getSwappedPredicate(), right, left);
            return agree ? result(size, {}) : Shape::varying();
        }
        if (!right.isUniformIn(size))
            return Shape::varying();

        const unsigned belowSign = std::min(left.knownLowBits(), width - 1);
        if ((opcode == Instruction::LShr || opcode == Instruction::AShr) && right.isConstant()) {
            std::optional<LaneNumbers> parts = left.lowParts(belowSign);
            if (!parts || right.constantAt(0).uge(width))
                return Shape::varying();
            for (int64_t &part : *parts)
                part >>= right.constantAt(0).getZExtValue();
            return result(size, *parts);
        }
        // A divisor that is a multiple of 2^n never separates lanes that differ only in their low n bits.
        const bool isUnsigned = opcode == Instruction::UDiv || opcode == Instruction::URem;
        const bool isSigned = opcode == Instruction::SDiv || opcode == Instruction::SRem;
        if ((isUnsigned || (isSigned && left.known.isNonNegative())) &&
            left.lowParts(std::min(belowSign, right.known.countMinTrailingZeros())))
            return result(size,
                          opcode == Instruction::URem || opcode == Instruction::SRem ? left.offsets : LaneNumbers{});
        return Shape::varying();
    }

    Shape bitwise(const Shape &left, const Shape &right) const {
        const unsigned bits = std::min(left.knownLowBits(), right.knownLowBits());
        std::optional<LaneNumbers> parts = left.lowParts(bits);
        const std::optional<LaneNumbers> others = right.lowParts(bits);
        if (!others)
            return Shape::varying();
        if (!parts && opcode == Instruction::And && right.known.countMaxActiveBits() <= bits) {
            parts.emplace(); // what carries into the high bits is masked off
            for (unsigned lane = 0; lane < lanes; ++lane)
                (*parts)[lane] = left.known.One.getZExtValue() + left.offsets[lane];
        }
        if (!parts)
            return Shape::varying();
        for (auto [part, other] : zip(*parts, *others))
            part = opcode == Instruction::And ? part & other : opcode == Instruction::Or ? part | other : part ^ other;
        return result(left.group, *parts);
    }

    // `tid < 64` is the same for a whole warp: the bound does not fall between its lanes.
    static bool lanesAgree(CmpInst::Predicate predicate, const Shape &value, const Shape &bound) {
        if (ICmpInst::isEquality(predicate) || !bound.isUniformIn(bound.group))
            return false;
        const bool splitsBelowBound = ICmpInst::isLT(predicate) || ICmpInst::isGE(predicate);
        const unsigned bits =
            splitsBelowBound ? bound.known.countMinTrailingZeros() : bound.known.countMinTrailingOnes();
        return value.lowParts(std::min({bits, value.knownLowBits(), value.width() - 1})).has_value();
    }

    Instruction &instruction;
    const DataLayout &layout;
    unsigned opcode;
    unsigned width;
    ArrayRef<Shape> operands;
    unsigned lanes;
};

// An equality is usually false. Otherwise a choice that is uniform, or runs backwards, is usually for an edge.
Shape guessChoice(Instruction &instruction, ArrayRef<Shape> operands) {
    const bool isSelect = isa<SelectInst>(instruction);
    const Shape &first = operands[isSelect], &second = operands[isSelect + 1];
    if (first.isUniform() && second.isUniform())
        return Shape::varying();
    const Shape either = join(first, second);
    if (auto *test = dyn_cast<ICmpInst>(instruction.getOperand(0)); either.isVarying() && test && test->isEquality())
        return test->getPredicate() == CmpInst::ICMP_EQ ? second : first;
    if (first.isUniform() || second.isUniform())
        return first.isUniform() ? second : first;
    const bool areMirrored = first.stride() && second.stride() == -*first.stride();
    return areMirrored ? (*first.stride() > 0 ? first : second) : either;
}

// Indices are cut up with divisions, masks and shifts. A small power of two usually divides the first lane's index,
// and any amount that may be large usually falls between warps.
Shape guessArithmetic(Instruction &instruction, ArrayRef<Shape> operands, unsigned lanes) {
    const bool isSwapped = instruction.isCommutative() && operands[0].isUniform();
    const Shape &value = operands[isSwapped], &amount = operands[!isSwapped];
    const unsigned opcode = instruction.getOpcode();
    const bool keepsLowBits =
        is_contained({Instruction::URem, Instruction::SRem, Instruction::And, Instruction::Xor}, opcode);
    const bool keepsHighBits =
        is_contained({Instruction::UDiv, Instruction::SDiv, Instruction::LShr, Instruction::AShr}, opcode);
    if (!value.isPlain() || !amount.isUniform() || !(keepsLowBits || keepsHighBits))
        return Shape::varying();

    if (amount.isConstant() && (!instruction.isIntDivRem() || amount.constantAt(0).isPowerOf2())) {
        // Folds the operation for a base whose unknown bits are zero, but for one that keeps every lane positive.
        Shape aligned = value;
        const APInt positive = APInt::getSignedMaxValue(value.width());
        aligned.known = KnownBits::makeConstant((value.known.One & positive) |
                                                APInt::getOneBitSet(value.width(), value.width() / 2));
        Shape shape = shapeOfResult(instruction, {isSwapped ? amount : aligned, isSwapped ? aligned : amount}, lanes);
        return shape.isVarying() ? shape : shape.regrouped(std::min(shape.group, value.group));
    }
    if (!instruction.isShift() && amount.known.getMaxValue().ule(2 * McWarpSize))
        return Shape::varying();
    return keepsLowBits ? value : value.scaled(0);
}

} // namespace

Shape shapeOfConstant(Constant *constant, unsigned lanes, const DataLayout &layout) {
    const unsigned width = widthOf(constant->getType(), layout);
    if (isa<UndefValue>(constant)) // widening makes it zero
        return Shape::uniform(lanes, KnownBits::makeConstant(APInt(width, 0)));
    const bool isNumber = constant->getType()->isIntOrPtrTy();
    return Shape::uniform(lanes, isNumber ? computeKnownBits(constant, layout) : KnownBits(width));
}

Shape shapeOfResult(Instruction &instruction, ArrayRef<Shape> operands, unsigned lanes) {
    return Rules(instruction, operands, lanes).apply();
}

Shape likelyShapeOfResult(Instruction &instruction, ArrayRef<Shape> operands, unsigned lanes) {
    Shape shape = shapeOfResult(instruction, operands, lanes);
    shape.wraps.clear();
    if (!shape.isVarying() || !instruction.getType()->isIntOrPtrTy())
        return shape;
    if (isa<SelectInst, MinMaxIntrinsic>(instruction))
        shape = guessChoice(instruction, operands);
    else if (auto *call = dyn_cast<IntrinsicInst>(&instruction); call && call->getIntrinsicID() == Intrinsic::abs)
        shape = operands[0];
    else if (isa<BinaryOperator>(instruction))
        shape = guessArithmetic(instruction, operands, lanes);
    shape.known.resetAll();
    return shape;
}

} // namespace microcuda::codegen
