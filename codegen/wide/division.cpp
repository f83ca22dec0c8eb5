// If both numbers are below 2^52, a double holds their quotient closely enough to be cut to the right one.
#include "codegen/wide/division.h"

#include <llvm/Analysis/VectorUtils.h>

#include <bit>

namespace microcuda::codegen {
namespace {

constexpr unsigned fractionBits = 52;

bool isQuotient(unsigned opcode) { return opcode == Instruction::SDiv || opcode == Instruction::UDiv; }

Value *divideShort(Lanes &lanes, unsigned opcode, Value *dividend, Value *divisor) {
    const bool isSigned = opcode == Instruction::SDiv || opcode == Instruction::SRem;
    const auto toReal = [&](Value *value) {
        return lanes.CreateCast(isSigned ? Instruction::SIToFP : Instruction::UIToFP, value,
                                value->getType()->getWithNewType(lanes.getDoubleTy()));
    };
    Value *numerator = toReal(dividend);
    Value *ratio = nullptr;
    if (Value *shared = getSplatValue(divisor)) {
        // The excess outweighs both roundings, and is too little to carry a 32-bit ratio up to the next integer.
        Value *reciprocal = lanes.CreateFDiv(ConstantFP::get(lanes.getDoubleTy(), 1 + 0x1p-40), toReal(shared));
        ratio = lanes.CreateFMul(numerator, lanes.splat(reciprocal));
    } else {
        ratio = lanes.CreateFDiv(numerator, toReal(divisor));
    }
    Value *quotient = lanes.CreateFreeze(
        lanes.CreateCast(isSigned ? Instruction::FPToSI : Instruction::FPToUI, ratio, dividend->getType()));
    return isQuotient(opcode) ? quotient : lanes.CreateSub(dividend, lanes.CreateMul(quotient, divisor));
}

// AVX2 cannot convert 64-bit integers, but the fraction of 2^52 + n is n.
Value *divideLong(Lanes &lanes, unsigned opcode, Value *dividend, Value *divisor) {
    constexpr double bias = 1ULL << fractionBits;
    Type *reals = lanes.vectorType(lanes.getDoubleTy());
    const auto toReal = [&](Value *value) {
        Value *biased = lanes.CreateBitCast(lanes.CreateOr(value, std::bit_cast<uint64_t>(bias)), reals);
        return lanes.CreateFSub(biased, ConstantFP::get(reals, bias));
    };
    Value *numerator = toReal(dividend);
    Value *denominator = toReal(divisor);
    Value *result = lanes.CreateUnaryIntrinsic(Intrinsic::floor, lanes.CreateFDiv(numerator, denominator));
    if (!isQuotient(opcode))
        result = lanes.CreateFSub(numerator, lanes.CreateFMul(result, denominator));
    Value *biased = lanes.CreateBitCast(lanes.CreateFAdd(result, ConstantFP::get(reals, bias)), dividend->getType());
    return lanes.CreateXor(biased, std::bit_cast<uint64_t>(bias));
}

} // namespace

Value *divide(Lanes &lanes, unsigned opcode, const Wide &dividend, const Wide &divisor, Value *mask) {
    const auto byLane = [&] {
        return lanes.mapLanes(mask, {dividend, divisor}, dividend.type, [&](Value *, ArrayRef<Value *> own) {
            return lanes.CreateBinOp(static_cast<Instruction::BinaryOps>(opcode), own[0], own[1]);
        });
    };
    const unsigned width = dividend.type->getIntegerBitWidth();
    if (width > 32 && (width != 64 || lanes.savesCode))
        return byLane();

    Value *left = lanes.vectorOf(dividend);
    Value *right = lanes.vectorOf(divisor);
    if (width <= 32)
        return divideShort(lanes, opcode, left, right);
    Value *isLarge = lanes.CreateIsNotNull(lanes.CreateLShr(lanes.CreateOr(left, right), fractionBits));
    Value *areSmall = lanes.CreateIsNull(lanes.intersect(mask, lanes.maskOf(lanes.varying(isLarge))));
    return lanes.ifLikely(areSmall, [&] { return divideLong(lanes, opcode, left, right); }, byLane);
}

} // namespace microcuda::codegen
