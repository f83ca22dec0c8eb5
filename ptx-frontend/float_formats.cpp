#include "ptx-frontend/float_formats.h"

#include "ptx-frontend/thread_ir.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <array>
#include <cmath>
#include <utility>

namespace microcuda::ptx {
namespace {

uint64_t signBit(Type format) { return uint64_t{1} << (format.bits - 1); }

Value bitsOf(Value x) { return x.as(x.type().asUnsigned()); }

Value hasNaNBits(Value x) {
    const Type format = x.type();
    const uint64_t largestNumber = signBit(format) - (format == e4m3 ? 2 : uint64_t{1} << format.mantissaBits);
    return (x.as(format.asSigned()) & (signBit(format) - 1)) > largestNumber;
}

Value convertHalf(Primitive conversion, Value x, Type result) {
    return {x.builder(), callPrimitive(x.builder(), conversion, {x.ir()}), result};
}

} // namespace

Value callLibrary(std::string_view name, Type result, const Values &operands) {
    llvm::IRBuilderBase &builder = operands.front().builder();
    llvm::SmallVector<llvm::Value *> arguments;
    llvm::SmallVector<llvm::Type *> types;
    for (const Value &operand : operands) {
        arguments.push_back(operand.ir() ? operand.ir() : operand.typed(builder, u32).ir());
        types.push_back(arguments.back()->getType());
    }
    llvm::FunctionCallee callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
        name, llvm::FunctionType::get(irType(builder, result), types, false));
    auto *function = llvm::cast<llvm::Function>(callee.getCallee());
    function->setDoesNotAccessMemory();
    function->setDoesNotThrow();
    function->setWillReturn();
    function->setSpeculatable();
    return {builder, builder.CreateCall(function, arguments), result};
}

Value eachLane(const Values &operands, const std::function<Value(const Values &)> &scalar) {
    const Type type = operands.front().type();
    if (type.lanes == 1)
        return scalar(operands);
    Values results;
    for (unsigned position = 0; position < type.bits; position += type.lane().bits) {
        Values lane;
        for (const Value &operand : operands)
            lane.push_back(operand.field(position, type.lane()));
        results.push_back(scalar(lane));
    }
    return concatenate(results);
}

Value widen(Value x) {
    const Type format = x.type();
    if (format.isNativeFloat())
        return x;
    if (format == f16)
        return convertHalf(Primitive::HalfToFloat, x, f32);
    if (format == tf32)
        return x.as(f32) & 0xFFFFE000U;
    if (format == bf16)
        return (bitsOf(x).to(u32) << 16).as(f32);
    if (format == e5m2)
        return widen((bitsOf(x).to(u16) << 8).as(f16));
    // An e4m3 has the bits of the f16 that is 256 times smaller, but for the exponent's top bit and its one NaN.
    const Value scaled = widen((x.as(s8).to(s16) << 7 & 0xBFFF).as(f16)) * 256;
    return select(isNaN(x), NAN, scaled);
}

Value narrow(Value x, Type format, Rounding rounding, bool finite) {
    const unsigned mode = std::to_underlying(rounding);
    if (x.type() == format)
        return x;
    if (format == f32)
        return rounding == Rounding::Nearest ? x.to(f32) : callLibrary("mc_narrow", f32, {x, mode, false});
    if (x.type() == f64)
        x = callLibrary("mc_narrow_to_odd", f32, {x});
    if (format == f16 && rounding == Rounding::Nearest && !finite)
        return convertHalf(Primitive::FloatToHalf, x, f16);
    return callLibrary("mc_encode", u32, {x, format.exponentBits, format.mantissaBits, mode, finite}).field(0, format);
}

Value isNaN(Value x) {
    return x.type().isNativeFloat() ? x != x : hasNaNBits(x); // NOLINT(misc-redundant-expression)
}

Value magnitude(Value x) { return x.type().isNativeFloat() ? intrinsic("fabs", {x}) : x & (signBit(x.type()) - 1); }

Value signedZero(Value x) { return x & signBit(x.type()); }

Value flushSubnormal(Value x) {
    const Type format = x.type();
    const Value isTiny = format.isNativeFloat() ? magnitude(x) < smallestNormal(format)
                                                : bitsOf(magnitude(x)) < (1U << format.mantissaBits);
    return select(isTiny, signedZero(x), x);
}

Value canonicalNaN(Value x) {
    const auto scalar = [](const Values &lane) {
        const Type format = lane[0].type();
        // In integers, since to LLVM one NaN is as good as another: it drops such a select after a square root.
        return select(hasNaNBits(lane[0]), signBit(format) - 1, bitsOf(lane[0]));
    };
    return eachLane({x}, scalar).as(x.type());
}

Value saturate(Value x) {
    const Value positive = select(x > 0, x, 0);
    return select(positive < 1, positive, 1);
}

Value rectify(Value x) { return select(x <= 0, 0, x); }

Value roundToIntegral(Value x, Rounding rounding) {
    static constexpr std::array names = {"roundeven", "trunc", "floor", "ceil"};
    return intrinsic(names[std::to_underlying(rounding)], {x});
}

double smallestNormal(Type format) { return std::ldexp(1.0, 2 - (1 << (format.exponentBits - 1))); }

} // namespace microcuda::ptx
