// cvt and cvt.pack (manual 9.7.9.21 and 9.7.9.22).
#include "ptx-frontend/emitter.h"
#include "ptx-frontend/families/integer.h"
#include "ptx-frontend/float_operation.h"

#include <llvm/IR/IRBuilder.h>

#include <array>
#include <cmath>
#include <utility>

namespace microcuda::ptx {
namespace {

void lowerBetweenIntegers(Emitter &op) {
    op.write("d", (op.has("sat") ? clampTo(op.type(), op["a"]) : op["a"]).to(op.type()));
}

// llvm.fptosi.sat has the same meaning but for NaN, and x86 would convert one lane at a time.
void lowerFloatToInteger(Emitter &op) {
    const Type type = op.type();
    Value x = widen(flushedFor(op, op["a"]));
    if (const Rounding rounding = roundingOf(op); rounding != Rounding::Zero)
        x = roundToIntegral(x, rounding);

    const Type wide = type.bits < 32 ? s32 : type;
    const auto cast = wide.isSigned() ? llvm::Instruction::FPToSI : llvm::Instruction::FPToUI;
    const Value inRange(op.builder(), op.builder().CreateCast(cast, x.ir(), irType(op.builder(), wide)), wide);

    const uint64_t topBit = uint64_t{1} << (type.bits - 1);
    const uint64_t highest = type.isSigned() ? topBit - 1 : 2 * topBit - 1;
    const double limit = std::ldexp(type.isSigned() ? 0.5 : 1.0, type.bits);
    Value result = type.isSigned() ? select(x > -limit, inRange, -topBit) : select(x > 0, inRange, 0);
    result = select(x >= limit, highest, result);
    op.write("d", select(isNaN(x), x.type() == f64 || type.bits == 64 ? topBit : 0, result).to(type));
}

Value integerToFloat(Value a, Type format, Rounding rounding) {
    const unsigned mode = std::to_underlying(rounding);
    // Whatever f32 must round overflows an f16.
    if (format == f16 || a.type().bits <= format.mantissaBits || rounding == Rounding::Nearest)
        return narrow(a.to(format == f64 ? f64 : f32), format, rounding);
    if (a.type().bits == 32)
        return narrow(a.to(f64), f32, rounding);
    const Value high = a.field(32, a.type().withBits(32)).to(f64) * 0x1p32, low = a.field(0, u32).to(f64);
    return narrow(callLibrary(format == f64 ? "mc_add_f64" : "mc_odd_sum_f64", f64, {high, low, mode}), format,
                  rounding);
}

void lowerIntegerToFloat(Emitter &op) {
    const Value a = op.has("sat") ? (op["a"] > 0).to(u32) : op["a"];
    op.write("d", integerToFloat(a, op.type(), roundingOf(op)));
}

void lowerWithinFormat(Emitter &op) {
    const bool rounds = !op.modifier("irnd").empty();
    const auto kind = rounds ? FloatOperation::Kind::RoundToIntegral : FloatOperation::Kind::Copy;
    const bool isMove = !rounds && !op.has("ftz") && !op.has("sat");
    op.write("d", isMove ? op["a"] : FloatOperation::of(kind, op.type(), op).defer({op["a"]}));
}

Value convertFloat(Emitter &op, Value a) {
    const Type format = op.type().lane();
    // Against the manual, the hardware does not flush on the way to f16.
    Value x = widen(a.type() == f32 && format == f64 ? flushedFor(op, a) : a);
    if (op.has("sat"))
        x = saturate(x);
    if (op.has("relu"))
        x = rectify(x);
    if (format == f64)
        return x.to(f64);
    if (format == f32 && a.type() == f64 && op.has("ftz"))
        return callLibrary("mc_narrow", f32, {x, std::to_underlying(roundingOf(op)), true});
    return narrow(x, format, roundingOf(op), op.has("satfinite"));
}

void lowerBetweenFormats(Emitter &op) {
    const Type type = op.type(), source = op.type(1);
    const auto convert = [&](const Values &lane) { return convertFloat(op, lane[0]); };
    const Value result = op.given("b") ? concatenate(Values{convertFloat(op, op["b"]), convertFloat(op, op["a"])})
                                       : eachLane({op["a"]}, convert);
    // A NaN keeps its payload to or from f64 and from bf16, and narrow() makes it canonical in all but f16.
    const bool needsCanonicalNaN = (type.lane() == f16 && source != f64) || (type == f32 && source == f16);
    op.write("d", needsCanonicalNaN ? arithmeticResult(result.as(type)) : result);
}

// As the hardware does it, on the bits: a NaN is cut like a number, and .satfinite takes a step from it too.
void lowerToTensorFloat(Emitter &op) {
    const Value a = op["a"].as(u32);
    const auto isFinite = [](Value bits) { return (bits & 0x7F800000) != 0x7F800000; };
    const Value rounded = select(isFinite(a), a + 0x1000, a) & ~0x1FFFU;
    op.write("d", op.has("satfinite") ? select(isFinite(rounded), rounded, rounded - 0x2000) : rounded);
}

void lowerPack(Emitter &op) {
    const Type type = op.type();
    const auto field = [&](Value x) { return clampTo(type, x) & ((1U << type.bits) - 1); };
    const Value pair = field(op["a"]) << type.bits | field(op["b"]);
    op.write("d", op.given("c") ? pair | op["c"] << 2 * type.bits : pair);
}

const char *checkSaturation(const Instruction &instruction) {
    const Type type = instruction.type(), source = instruction.type(1);
    const bool fits = type.kind == source.kind ? type.bits >= source.bits : type.isSigned() && type.bits > source.bits;
    return instruction.has("sat") && fits ? ".sat is not allowed where every value fits the destination" : nullptr;
}

const char *checkFlush(const Instruction &instruction) {
    const bool hasSingle = instruction.type() == f32 || instruction.type(1) == f32;
    return instruction.has("ftz") && !hasSingle ? ".ftz needs an f32 source or destination" : nullptr;
}

constexpr auto forms = std::to_array<Form>({
    {"cvt{.sat}.dtype.atype =~d, ~a:atype", "dtype = int; atype = int", 10, lowerBetweenIntegers, checkSaturation},
    {"cvt.irnd{.ftz}{.sat}.int.float =~d, ~a:float", "", 10, lowerFloatToInteger, checkFlush},
    {"cvt.frnd{.ftz}{.sat}.float.int =~d, ~a:int", "", 10, lowerIntegerToFloat, checkFlush},
    {"cvt{.irnd}{.sat}.f16.f16 =~d, ~a", "", 10, lowerWithinFormat},
    {"cvt{.irnd}{.ftz}{.sat}.f32.f32 =~d, ~a", "", 10, lowerWithinFormat},
    {"cvt{.irnd}{.sat}.f64.f64 =~d, ~a", "", 13, lowerWithinFormat},
    {"cvt{.ftz}{.sat}.f32.f16 =~d, ~a:f16", "", 10, lowerBetweenFormats},
    {"cvt{.ftz}{.sat}.f64.atype =~d, ~a:atype", "atype = f16 f32", 13, lowerBetweenFormats, checkFlush},
    {"cvt.frnd{.ftz}{.sat}.f16.f32 =~d, ~a:f32", "", 10, lowerBetweenFormats},
    {"cvt.frnd{.ftz}{.sat}.f16|f32.f64 =~d, ~a:f64", "", 13, lowerBetweenFormats, checkFlush},
    {"cvt.rn|rz{.relu}{.satfinite}.f16.f32 =~d, ~a:f32", "", 80, lowerBetweenFormats},
    {"cvt.rn|rz{.relu}{.satfinite}.bf16.f32 =d, ~a:f32", "", 80, lowerBetweenFormats},
    {"cvt.rn|rz{.relu}{.satfinite}.f16x2|bf16x2.f32 =~d, ~a:f32, ~b:f32", "", 80, lowerBetweenFormats},
    {"cvt.f32.bf16 =~d, a:bf16", "", 80, lowerBetweenFormats},
    {"cvt.rna{.satfinite}.tf32.f32 =d, ~a:f32", "", 80, lowerToTensorFloat},
    {"cvt.rn.satfinite{.relu}.fp8.f32 =~d, ~a:f32, ~b:f32", "", 89, lowerBetweenFormats},
    {"cvt.rn.satfinite{.relu}.fp8.f16x2 =~d, ~a:f16x2", "", 89, lowerBetweenFormats},
    {"cvt.rn{.relu}.f16x2.fp8 =~d, ~a:fp8", "", 89, lowerBetweenFormats},
    {"cvt.pack.sat.u16|s16.s32 =d:u32, a:s32, b:s32", "", 72, lowerPack},
    {"cvt.pack.sat.part.s32.b32 =d:u32, a:s32, b:s32, c:b32", "part = u8 s8 u4@75 s4@75 u2@75 s2@75", 72, lowerPack},
    {"cvt{.rnd}{.ftz}{.sat}.bf16.atype ...", "rnd = irnd frnd; atype = int f16 f64 bf16", 90},
    {"cvt.rm|rp.bf16.f32 ...", "", 90},
    {"cvt{.rnd}{.ftz}{.sat}.dtype.bf16 ...", "rnd = irnd frnd; dtype = int f16 f64", 90},
    {"cvt.ftz.f32.bf16 ...", "", 90},
    {"cvt.rn|rz{.relu}{.finite}.tf32.f32 ...", "finite = satfinite@100", 90},
    {"cvt.rn.satfinite{.relu}.fp8.bf16x2 ...", "", 100},
    {"cvt.newer.* ...", "newer = rs e2m1x2 e2m3x2 e3m2x2 ue8m0x2 s2f6x2", 100},
});

} // namespace

extern const Family convertFamily = {
    "Conversion",
    "int = u8 u16 u32 u64 s8 s16 s32 s64; float = f16 f32 f64@13; fp8 = e4m3x2 e5m2x2; "
    "irnd = rni rzi rmi rpi; frnd = rn rz rm rp",
    forms,
};

} // namespace microcuda::ptx
