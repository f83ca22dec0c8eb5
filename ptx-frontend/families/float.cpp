// Floating-point arithmetic in every precision (manual 9.7.3 to 9.7.5). The semantics are in float_operation.cpp.
#include "ptx-frontend/emitter.h"
#include "ptx-frontend/float_operation.h"

#include <array>
#include <cmath>

namespace microcuda::ptx {
namespace {

using enum FloatOperation::Kind;

template <FloatOperation::Kind kind>
void lower(Emitter &op) {
    FloatOperation operation = FloatOperation::of(kind, op.type(), op);
    if (kind == Add || kind == Subtract || kind == Multiply)
        operation.fusible = op.mayFuseMultiplyAdd() && operation.rounding == Rounding::Nearest && !op.has("rn");
    Values operands;
    for (const std::string_view name : {"a", "b", "c"})
        if (op.given(name))
            operands.push_back(op[name]);
    op.write("d", operation.defer(operands));
}

void lowerReciprocal(Emitter &op) {
    op.write("d", FloatOperation::of(Divide, op.type(), op).defer({op.constant(op.type(), 1), op["a"]}));
}

// rcp and rsqrt with .approx.ftz.f64 read and write the upper word alone.
void lowerCoarseReciprocal(Emitter &op) {
    constexpr uint64_t upperWord = 0xFFFFFFFF00000000;
    const Value a = flushSubnormal(op["a"] & upperWord);
    const Value reciprocal = 1 / (op.opcode() == "rsqrt" ? intrinsic("sqrt", {a}) : a);
    op.write("d", canonicalNaN(flushSubnormal(reciprocal)) & upperWord);
}

void lowerCopySign(Emitter &op) { op.write("d", intrinsic("copysign", {op["b"], op["a"]})); }

// Zero counts as normal.
void lowerTest(Emitter &op) {
    const Value size = magnitude(op["a"]);
    const Value subnormal = (size > 0) & (size < smallestNormal(op.type()));
    if (op.has("finite") || op.has("infinite"))
        op.write("p", op.has("finite") ? size < INFINITY : size == INFINITY);
    else if (op.has("number") || op.has("notanumber"))
        op.write("p", isNaN(size) ^ op.has("number"));
    else
        op.write("p", op.has("subnormal") ? subnormal : (size < INFINITY) & !subnormal);
}

constexpr auto singleAndDouble = std::to_array<Form>({
    {"testp.op.f32|f64 =p:pred, a", "op = finite infinite number notanumber normal subnormal", 20, lowerTest},
    {"copysign.f32|f64 =d, a, b", "", 20, lowerCopySign},
    {"add{.rnd}{.ftz}{.sat}.f32 =d, a, b", "", 10, lower<Add>},
    {"add{.rnd}.f64 =d, a, b", "", 13, lower<Add>},
    {"add{.rnd}{.ftz}.f32x2 ...", "", 100},
    {"sub{.rnd}{.ftz}{.sat}.f32 =d, a, b", "", 10, lower<Subtract>},
    {"sub{.rnd}.f64 =d, a, b", "", 13, lower<Subtract>},
    {"sub{.rnd}{.ftz}.f32x2 ...", "", 100},
    {"mul{.rnd}{.ftz}{.sat}.f32 =d, a, b", "", 10, lower<Multiply>},
    {"mul{.rnd}.f64 =d, a, b", "", 13, lower<Multiply>},
    {"mul{.rnd}{.ftz}.f32x2 ...", "", 100},
    {"fma.rnd{.ftz}{.sat}.f32 =d, a, b, c", "", 20, lower<MultiplyAdd>},
    {"fma.rnd.f64 =d, a, b, c", "", 13, lower<MultiplyAdd>},
    {"fma.rnd{.ftz}.f32x2 ...", "", 100},
    {"mad{.rnd}{.ftz}{.sat}.f32 =d, a, b, c", "", 10, lower<MultiplyAdd>}, // .rnd may be missing before PTX 3.2
    {"mad.rnd.f64 =d, a, b, c", "", 13, lower<MultiplyAdd>},
    {"div.approx{.ftz}.f32 =d, a, b", "", 10, lower<FastDivide>},
    {"div.how{.ftz}.f32 =d, a, b", "how = full rnd", 10, lower<Divide>},
    {"div.rnd.f64 =d, a, b", "", 13, lower<Divide>},
    {"abs{.ftz}.f32 =d, a", "", 10, lower<Absolute>},
    {"abs.f64 =d, a", "", 13, lower<Absolute>},
    {"neg{.ftz}.f32 =d, a", "", 10, lower<Negate>},
    {"neg.f64 =d, a", "", 13, lower<Negate>},
    {"min{.ftz}{.nan}.f32 =d, a, b", "nan = NaN@80", 10, lower<Minimum>},
    {"min{.ftz}{.NaN}.xorsign.abs.f32 =d, a, b", "", 86, lower<Minimum>},
    {"min{.ftz}{.NaN}{.abs}.f32 =d, a, b, c", "", 100},
    {"min.f64 =d, a, b", "", 13, lower<Minimum>},
    {"max{.ftz}{.nan}.f32 =d, a, b", "nan = NaN@80", 10, lower<Maximum>},
    {"max{.ftz}{.NaN}.xorsign.abs.f32 =d, a, b", "", 86, lower<Maximum>},
    {"max{.ftz}{.NaN}{.abs}.f32 =d, a, b, c", "", 100},
    {"max.f64 =d, a, b", "", 13, lower<Maximum>},
    {"rcp.how{.ftz}.f32 =d, a", "how = approx rnd", 10, lowerReciprocal},
    {"rcp.rnd{.ftz}.f64 =d, a", "", 13, lowerReciprocal},
    {"rcp.approx.ftz.f64 =d, a", "", 20, lowerCoarseReciprocal},
    {"sqrt.how{.ftz}.f32 =d, a", "how = approx rnd", 10, lower<SquareRoot>},
    {"sqrt.rnd.f64 =d, a", "", 13, lower<SquareRoot>},
    {"rsqrt.approx{.ftz}.f32 =d, a", "", 10, lower<ReciprocalRoot>},
    {"rsqrt.approx.f64 =d, a", "", 13, lower<ReciprocalRoot>},
    {"rsqrt.approx.ftz.f64 =d, a", "", 20, lowerCoarseReciprocal},
    {"sin.approx{.ftz}.f32 =d, a", "", 10, lower<Sine>},
    {"cos.approx{.ftz}.f32 =d, a", "", 10, lower<Cosine>},
    {"lg2.approx{.ftz}.f32 =d, a", "", 10, lower<Log2>},
    {"ex2.approx{.ftz}.f32 =d, a", "", 10, lower<Exp2>},
    {"tanh.approx.f32 =d, a", "", 75, lower<Tanh>},
});

constexpr auto half = std::to_array<Form>({
    {"add{.rn}{.ftz}{.sat}.half =d, a, b", "", 53, lower<Add>},
    {"add{.rn}.brain =d, a, b", "", 90},
    {"add{.rnd}{.sat}.f32.f16|bf16 ...", "", 100},
    {"sub{.rn}{.ftz}{.sat}.half =d, a, b", "", 53, lower<Subtract>},
    {"sub{.rn}.brain =d, a, b", "", 90},
    {"sub{.rnd}{.sat}.f32.f16|bf16 ...", "", 100},
    {"mul{.rn}{.ftz}{.sat}.half =d, a, b", "", 53, lower<Multiply>},
    {"mul{.rn}.brain =d, a, b", "", 90},
    {"fma.rn{.ftz}{.clamp}.half =d, a, b, c", "clamp = sat relu@80", 53, lower<MultiplyAdd>},
    {"fma.rn{.relu}.brain =d, a, b, c", "", 80, lower<MultiplyAdd>},
    {"fma.rn.oob{.relu}.type =d, a, b, c", "type = half brain", 90},
    {"fma.rnd{.sat}.f32.f16|bf16 ...", "", 100},
    {"neg{.ftz}.half =d, a", "", 53, lower<Negate>},
    {"neg.brain =d, a", "", 80, lower<Negate>},
    {"abs{.ftz}.half =d, a", "", 53, lower<Absolute>},
    {"abs.brain =d, a", "", 80, lower<Absolute>},
    {"min{.ftz}{.NaN}.half =d, a, b", "", 80, lower<Minimum>},
    {"min{.ftz}{.NaN}.xorsign.abs.half =d, a, b", "", 86, lower<Minimum>},
    {"min{.NaN}.brain =d, a, b", "", 80, lower<Minimum>},
    {"min{.NaN}.xorsign.abs.brain =d, a, b", "", 86, lower<Minimum>},
    {"max{.ftz}{.NaN}.half =d, a, b", "", 80, lower<Maximum>},
    {"max{.ftz}{.NaN}.xorsign.abs.half =d, a, b", "", 86, lower<Maximum>},
    {"max{.NaN}.brain =d, a, b", "", 80, lower<Maximum>},
    {"max{.NaN}.xorsign.abs.brain =d, a, b", "", 86, lower<Maximum>},
    {"tanh.approx.half =d, a", "", 75, lower<Tanh>},
    {"tanh.approx.brain =d, a", "", 90},
    {"ex2.approx.half =d, a", "", 75, lower<Exp2>},
    {"ex2.approx.ftz.brain =d, a", "", 90},
});

} // namespace

extern const Family floatFamily = {"Single and double precision", "rnd = rn rz rm rp", singleAndDouble};
extern const Family halfFamily = {"Half precision", "rnd = rn rz rm rp; half = f16 f16x2; brain = bf16 bf16x2", half};

} // namespace microcuda::ptx
