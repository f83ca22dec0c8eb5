#include "ptx-frontend/value.h"

#include "support/error.h"

#include <llvm/IR/IRBuilder.h>

namespace microcuda::ptx {
namespace {

using Opcode = llvm::Instruction;
using Compare = llvm::CmpInst;

// Gives both operands the type of the first that is not a C++ number.
void unify(Value &a, Value &b) {
    if (a.ir())
        b = a.like(b);
    else
        a = b.like(a);
}

template <class Choice>
Choice byKind(Type type, Choice ifUnsigned, Choice ifSigned, Choice ifFloat) {
    if (type.isNativeFloat())
        return ifFloat;
    return type.isSigned() ? ifSigned : ifUnsigned;
}

Value arithmetic(Value a, Value b, Opcode::BinaryOps ifUnsigned, Opcode::BinaryOps ifSigned,
                 Opcode::BinaryOps ifFloat) {
    unify(a, b);
    const auto opcode = byKind(a.type(), ifUnsigned, ifSigned, ifFloat);
    return {a.builder(), a.builder().CreateBinOp(opcode, a.ir(), b.ir()), a.type()};
}

// Works on the bits of floats too.
Value bitwise(Value a, Value b, Opcode::BinaryOps opcode) {
    const Type type = a.ir() ? a.type() : b.type();
    const auto bitsOf = [&](Value value) { return value.ir() ? value.as(type.asBits()) : value; };
    return arithmetic(bitsOf(a), bitsOf(b), opcode, opcode, opcode).as(type);
}

Value shift(Value a, Value count, Opcode::BinaryOps ifUnsigned, Opcode::BinaryOps ifSigned) {
    if (a.ir() && count.ir())
        count = count.as(count.type().asUnsigned()).to(a.type());
    return arithmetic(a, count, ifUnsigned, ifSigned, ifUnsigned);
}

Value compare(Value a, Value b, Compare::Predicate ifUnsigned, Compare::Predicate ifSigned,
              Compare::Predicate ifFloat) {
    unify(a, b);
    return {a.builder(), a.builder().CreateCmp(byKind(a.type(), ifUnsigned, ifSigned, ifFloat), a.ir(), b.ir()), pred};
}

} // namespace

llvm::Type *irType(llvm::IRBuilderBase &builder, Type type) {
    if (!type.isNativeFloat())
        return builder.getIntNTy(type.bits);
    return type == f32 ? builder.getFloatTy() : builder.getDoubleTy();
}

Value Value::as(Type type) const {
    if (type.bits != valueType.bits)
        fail(ErrorCode::Unknown, "internal error: a {}-bit value is used as {} bits", valueType.bits, type.bits);
    // Floats often live in .b32 registers. Undoing the cast keeps producer and consumer adjacent.
    llvm::Type *target = irType(*owner, type);
    if (const auto *cast = llvm::dyn_cast<llvm::BitCastInst>(value); cast && cast->getSrcTy() == target)
        return {*owner, cast->getOperand(0), type};
    return {*owner, owner->CreateBitCast(value, target), type};
}

Value Value::to(Type type) const {
    if (type.isPredicate())
        return valueType.isPredicate() ? *this : *this != 0;
    llvm::Type *target = irType(*owner, type);
    if (valueType.isNativeFloat() && !type.isNativeFloat()) {
        const auto id = type.isSigned() ? llvm::Intrinsic::fptosi_sat : llvm::Intrinsic::fptoui_sat;
        return {*owner, owner->CreateIntrinsic(target, id, {value}), type};
    }
    const auto opcode = llvm::CastInst::getCastOpcode(value, valueType.isSigned(), target, type.isSigned());
    return {*owner, owner->CreateCast(opcode, value, target), type};
}

Value Value::field(unsigned position, Type type) const {
    const Value bits = as(valueType.asBits());
    return (position == 0 ? bits : bits >> position).to(type.asBits()).as(type);
}

Value Value::like(Value other) const { return other.typed(*owner, valueType); }

std::optional<uint64_t> Value::constant() const {
    const auto *number = llvm::dyn_cast_or_null<llvm::ConstantInt>(value);
    return number ? number->getValue().tryZExtValue() : std::nullopt;
}

Value Value::typed(llvm::IRBuilderBase &builder, Type type) const {
    if (value)
        return as(type);
    if (type.isNativeFloat()) {
        const double number = valueType == f64 ? real : static_cast<double>(integer);
        return {builder, llvm::ConstantFP::get(irType(builder, type), number), type};
    }
    const llvm::APInt bits(64, static_cast<uint64_t>(valueType == f64 ? static_cast<int64_t>(real) : integer));
    return {builder, builder.getInt(valueType == u64 ? bits.zextOrTrunc(type.bits) : bits.sextOrTrunc(type.bits)),
            type};
}

Value operator+(Value a, Value b) { return arithmetic(a, b, Opcode::Add, Opcode::Add, Opcode::FAdd); }
Value operator-(Value a, Value b) { return arithmetic(a, b, Opcode::Sub, Opcode::Sub, Opcode::FSub); }
Value operator*(Value a, Value b) { return arithmetic(a, b, Opcode::Mul, Opcode::Mul, Opcode::FMul); }
Value operator/(Value a, Value b) { return arithmetic(a, b, Opcode::UDiv, Opcode::SDiv, Opcode::FDiv); }
Value operator%(Value a, Value b) { return arithmetic(a, b, Opcode::URem, Opcode::SRem, Opcode::FRem); }
Value operator&(Value a, Value b) { return bitwise(a, b, Opcode::And); }
Value operator|(Value a, Value b) { return bitwise(a, b, Opcode::Or); }
Value operator^(Value a, Value b) { return bitwise(a, b, Opcode::Xor); }
Value operator<<(Value a, Value count) { return shift(a, count, Opcode::Shl, Opcode::Shl); }
Value operator>>(Value a, Value count) { return shift(a, count, Opcode::LShr, Opcode::AShr); }
Value operator~(Value a) { return a ^ -1; }
Value operator!(Value predicate) { return ~predicate; }

Value operator-(Value a) {
    return a.type().isNativeFloat() ? Value(a.builder(), a.builder().CreateFNeg(a.ir()), a.type()) : 0 - a;
}

Value operator==(Value a, Value b) { return compare(a, b, Compare::ICMP_EQ, Compare::ICMP_EQ, Compare::FCMP_OEQ); }
Value operator!=(Value a, Value b) { return compare(a, b, Compare::ICMP_NE, Compare::ICMP_NE, Compare::FCMP_UNE); }
Value operator<(Value a, Value b) { return compare(a, b, Compare::ICMP_ULT, Compare::ICMP_SLT, Compare::FCMP_OLT); }
Value operator<=(Value a, Value b) { return compare(a, b, Compare::ICMP_ULE, Compare::ICMP_SLE, Compare::FCMP_OLE); }
Value operator>(Value a, Value b) { return compare(a, b, Compare::ICMP_UGT, Compare::ICMP_SGT, Compare::FCMP_OGT); }
Value operator>=(Value a, Value b) { return compare(a, b, Compare::ICMP_UGE, Compare::ICMP_SGE, Compare::FCMP_OGE); }

Value select(Value predicate, Value ifTrue, Value ifFalse) {
    unify(ifTrue, ifFalse);
    llvm::IRBuilderBase &builder = predicate.builder();
    return {builder, builder.CreateSelect(predicate.ir(), ifTrue.ir(), ifFalse.ir()), ifTrue.type()};
}

Value min(Value a, Value b) {
    unify(a, b);
    return intrinsic(a.type().isSigned() ? "smin" : "umin", {a, b});
}

Value max(Value a, Value b) {
    unify(a, b);
    return intrinsic(a.type().isSigned() ? "smax" : "umax", {a, b});
}

Value concatenate(std::span<const Value> parts) {
    unsigned width = 0;
    for (const Value &part : parts)
        width += part.type().bits;
    const auto widened = [&](Value part) { return part.as(part.type().asBits()).to(b8.withBits(width)); };

    Value whole = widened(parts.front());
    unsigned position = parts.front().type().bits;
    for (const Value &part : parts.subspan(1)) {
        whole = whole | widened(part) << position;
        position += part.type().bits;
    }
    return whole;
}

Values split(Value whole, Type part) {
    Values parts;
    for (unsigned position = 0; position < whole.type().bits; position += part.bits)
        parts.push_back(whole.field(position, part));
    return parts;
}

Value intrinsic(std::string_view name, const Values &operands) {
    const Value &first = operands.front();
    const auto id = llvm::Intrinsic::lookupIntrinsicID(fmt::format("llvm.{}", name));
    if (id == llvm::Intrinsic::not_intrinsic)
        fail(ErrorCode::Unknown, "internal error: there is no intrinsic llvm.{}", name);
    llvm::SmallVector<llvm::Value *> arguments;
    for (const Value &operand : operands)
        arguments.push_back(operand.ir() ? operand.ir() : first.like(operand).ir());
    return {first.builder(), first.builder().CreateIntrinsic(first.ir()->getType(), id, arguments), first.type()};
}

} // namespace microcuda::ptx
