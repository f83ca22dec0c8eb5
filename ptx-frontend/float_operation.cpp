#include "ptx-frontend/float_operation.h"

#include "ptx-frontend/emitter.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace microcuda::ptx {
namespace {

using enum FloatOperation::Kind;

// A deferred operation calls a function of this name. Its last operand is the rest of the description: a byte each
// for the kind, the type and the rounding, then the flags.
constexpr llvm::StringLiteral deferredName = "deferred.float";
constexpr std::array types = {f32, f64, f16, f16x2, bf16, bf16x2};
constexpr std::array flags = {&FloatOperation::flush,   &FloatOperation::saturate, &FloatOperation::rectify,
                              &FloatOperation::nanWins, &FloatOperation::xorSign,  &FloatOperation::fusible};

Value fma(Value a, Value b, Value c) { return intrinsic("fma", {a, b, c}); }

Value squareRoot(Value x) { return intrinsic("sqrt", {x}); }

Value extremum(const FloatOperation &operation, Value a, Value b) {
    const char *name = operation.kind == Minimum ? "minimumnum" : "maximumnum";
    Value result =
        operation.xorSign ? intrinsic(name, {magnitude(a), magnitude(b)}) | signedZero(a ^ b) : intrinsic(name, {a, b});
    return operation.nanWins ? select(isNaN(a) | isNaN(b), NAN, result) : result;
}

// The addend less the nearest result is exact here, so a second fma has the sign of the rounding error.
Value multiplyAddSmall(Value a, Value b, Value c) {
    const Value nearest = fma(a, b, c);
    return (nearest.as(s32) + (fma(a, b, c - nearest).as(s32) >> 31)).as(f32);
}

// On f32 or f64. What needs rounding is rounded to nearest.
Value compute(const FloatOperation &operation, const Values &x) {
    const Value a = x[0];
    switch (operation.kind) {
    case Copy:
        return a;
    case Negate:
        return -a;
    case Absolute: // abs.f64 passes a NaN through with its sign
        return a.type() == f64 ? select(isNaN(a), a, magnitude(a)) : magnitude(a);
    case RoundToIntegral:
        return roundToIntegral(a, operation.rounding);
    case Add:
        return a + x[1];
    case Subtract:
        return a - x[1];
    case Multiply:
        return a * x[1];
    case MultiplyAdd:
        return fma(a, x[1], x[2]);
    case MultiplyAddSmall:
        return multiplyAddSmall(a, x[1], x[2]);
    case Divide:
        return a / x[1];
    case FastDivide: // the hardware multiplies by a reciprocal, which it flushes
        return a / select(magnitude(x[1]) > 0x1p126, x[1] * INFINITY, x[1]);
    case SquareRoot:
        return squareRoot(a);
    case ReciprocalRoot:
        return 1 / squareRoot(a);
    case Minimum:
    case Maximum:
        return extremum(operation, a, x[1]);
    case Exp2:
        return callLibrary("mc_exp2", f32, {a, operation.flush});
    case Log2:
        return callLibrary("mc_log2", f32, {a, operation.flush});
    case Sine:
        return callLibrary("mc_sin", f32, {a});
    case Cosine:
        return callLibrary("mc_cos", f32, {a});
    case Tanh:
        return callLibrary("mc_tanh", f32, {a});
    }
    std::unreachable();
}

// Of f32 operands, as an f64 that rounds to any shorter format as the true value does.
Value computeWide(const FloatOperation &operation, Values x) {
    for (Value &operand : x)
        operand = operand.to(f64);
    if (operation.kind != MultiplyAdd)
        return compute(operation, x);
    return callLibrary("mc_odd_sum_f64", f64, {x[0] * x[1], x[2], std::to_underlying(operation.rounding)});
}

// A sum that is subnormal is exact. Any other result is flushed if it is tiny once rounded with an unbounded
// exponent, and twice the result, computed afresh, tells that.
Value flushResult(const FloatOperation &operation, Values x, Value result) {
    const FloatOperation::Kind kind = operation.kind;
    if (kind == Add || kind == Subtract || kind == FastDivide)
        return flushSubnormal(result);
    if (kind != Multiply && kind != MultiplyAdd && kind != Divide)
        return result;
    x[0] = x[0] * 2;
    if (kind == MultiplyAdd)
        x[2] = x[2] * 2;
    return select(magnitude(compute(operation, x)) < 2 * smallestNormal(f32), signedZero(result), result);
}

Value computeNative(const FloatOperation &operation, Values x) {
    const FloatOperation::Kind kind = operation.kind;
    const Type type = operation.type;
    const unsigned mode = std::to_underlying(operation.rounding);
    if (operation.rounding == Rounding::Nearest || kind == RoundToIntegral || kind == MultiplyAddSmall) {
        const Value result = compute(operation, x);
        return operation.flush ? flushResult(operation, x, result) : result;
    }
    if (kind == Add || kind == Subtract) {
        const Value b = kind == Add ? x[1] : -x[1];
        const Value sum = callLibrary(type == f32 ? "mc_add_f32" : "mc_add_f64", type, {x[0], b, mode});
        return operation.flush ? flushSubnormal(sum) : sum;
    }
    if (type == f32)
        return callLibrary("mc_narrow", f32, {computeWide(operation, x), mode, operation.flush});
    x.emplace_back(mode);
    if (kind == Multiply || kind == MultiplyAdd)
        return callLibrary(kind == Multiply ? "mc_mul_f64" : "mc_fma_f64", f64, x);
    return callLibrary(kind == Divide ? "mc_div_f64" : "mc_sqrt_f64", f64, x);
}

// Gives an f32 that rounds as the true value does. It has over twice the digits, which is enough for all but fma.
Value computeHalf(const FloatOperation &operation, Values x) {
    const Type format = operation.type.lane();
    for (Value &operand : x)
        operand = widen(operand);
    Value result;
    if (operation.kind != MultiplyAdd)
        result = compute(operation, x);
    else if (format == f16)
        result = callLibrary("mc_odd_sum_f32", f32, {x[0] * x[1], x[2]});
    else
        result = callLibrary("mc_narrow_to_odd", f32, {computeWide(operation, x)});
    if (!operation.flush)
        return result;
    const double roundsToNormal = smallestNormal(format) * (1 - std::ldexp(0.25, -format.mantissaBits));
    return select(magnitude(result) < roundsToNormal, signedZero(result), result);
}

Value expandLane(const FloatOperation &operation, Values x) {
    const FloatOperation::Kind kind = operation.kind;
    const Type format = operation.type.lane();
    const bool flushesOperands = operation.flush && kind != Exp2 && kind != Log2 && kind != Cosine;
    for (size_t index = 0; flushesOperands && index < x.size(); ++index)
        if ((operation.flushedOperands >> index & 1) == 0)
            x[index] = flushSubnormal(x[index]);

    if (!format.isNativeFloat()) { // the sign bit needs no conversion
        if (kind == Negate)
            return x[0] ^ 0x8000;
        if (kind == Absolute)
            return magnitude(x[0]);
        if (kind == Copy && !operation.saturate)
            return x[0];
    }
    Value result = format.isNativeFloat() ? computeNative(operation, x) : computeHalf(operation, x);
    if (operation.saturate)
        result = saturate(result);
    if (operation.rectify)
        result = rectify(result);
    return narrow(result, format);
}

} // namespace

FloatOperation FloatOperation::of(Kind kind, Type type, const Instruction &instruction) {
    return {.kind = kind,
            .type = type,
            .rounding = roundingOf(instruction),
            .flush = instruction.has("ftz") && type != f64,
            .saturate = instruction.has("sat"),
            .rectify = instruction.has("relu"),
            .nanWins = instruction.has("NaN"),
            .xorSign = instruction.has("xorsign")};
}

std::optional<FloatOperation> FloatOperation::behind(const llvm::Value *value) {
    const auto *call = llvm::dyn_cast<llvm::CallInst>(value);
    if (!call || !call->getCalledOperand()->getName().starts_with(deferredName))
        return std::nullopt;
    const uint64_t code = llvm::cast<llvm::ConstantInt>(call->getArgOperand(call->arg_size() - 1))->getZExtValue();
    FloatOperation operation = {static_cast<Kind>(code & 0xFF), types[code >> 8 & 0xFF],
                                static_cast<Rounding>(code >> 16 & 0xFF)};
    for (size_t index = 0; index < flags.size(); ++index)
        operation.*flags[index] = (code >> (24 + index) & 1) != 0;
    return operation;
}

Value FloatOperation::defer(const Values &operands) const {
    uint64_t code = std::to_underlying(kind) | (std::ranges::find(types, type) - types.begin()) << 8 |
                    std::to_underlying(rounding) << 16;
    for (size_t index = 0; index < flags.size(); ++index)
        code |= uint64_t{this->*flags[index]} << (24 + index);

    Values arguments;
    for (const Value &operand : operands)
        arguments.push_back(operand.as(type));
    arguments.emplace_back(code);
    return callLibrary((deferredName + "." + nameOf(type) + "." + llvm::Twine(operands.size())).str(), type, arguments);
}

Value FloatOperation::expand(const Values &operands) const {
    return eachLane(operands, [this](const Values &lane) { return expandLane(*this, lane); }).as(type);
}

Rounding roundingOf(const Instruction &instruction) {
    if (instruction.has("rz") || instruction.has("rzi"))
        return Rounding::Zero;
    if (instruction.has("rm") || instruction.has("rmi"))
        return Rounding::Down;
    return instruction.has("rp") || instruction.has("rpi") ? Rounding::Up : Rounding::Nearest;
}

Value flushedFor(const Instruction &instruction, Value x) {
    if (!instruction.has("ftz") || !x.type().isFloat() || x.type() == f64)
        return x;
    return FloatOperation{.type = x.type(), .flush = true}.defer({x});
}

Value arithmeticResult(Value x) { return FloatOperation{.type = x.type()}.defer({x}); }

std::vector<llvm::CallInst *> operationsIn(llvm::Function &function) {
    std::vector<llvm::CallInst *> calls;
    for (llvm::Instruction &instruction : llvm::instructions(function))
        if (FloatOperation::behind(&instruction))
            calls.push_back(llvm::cast<llvm::CallInst>(&instruction));
    return calls;
}

FloatOperation operationOf(const llvm::CallInst *call) { return *FloatOperation::behind(call); }

Values operandsOf(llvm::CallInst *call, llvm::IRBuilderBase &builder) {
    Values operands;
    for (llvm::Value *operand : llvm::drop_end(call->args()))
        operands.emplace_back(builder, operand, operationOf(call).type);
    return operands;
}

void replaceOperation(llvm::CallInst *call, Value with) {
    call->replaceAllUsesWith(with.ir());
    call->eraseFromParent();
}

llvm::Value *beforeCasts(llvm::Value *value) {
    while (auto *cast = llvm::dyn_cast<llvm::BitCastInst>(value))
        value = cast->getOperand(0);
    return value;
}

} // namespace microcuda::ptx
