// Integer arithmetic (manual 9.7.1). The instructions that work on bits are in bits.cpp.
#include "ptx-frontend/families/integer.h"

#include "ptx-frontend/emitter.h"

#include <array>

namespace microcuda::ptx {
namespace {

Value add(Emitter &op, Value a, Value b) { return op.has("sat") ? intrinsic("sadd.sat", {a, b}) : a + b; }

void lowerAdd(Emitter &op) { op.write("d", add(op, op["a"], op["b"])); }

void lowerSubtract(Emitter &op) {
    const Value a = op["a"], b = op["b"];
    op.write("d", op.has("sat") ? intrinsic("ssub.sat", {a, b}) : a - b);
}

void writeProduct(Emitter &op, Value product) { op.write("d", op.given("c") ? add(op, product, op["c"]) : product); }

void lowerMultiply(Emitter &op) {
    const Type type = op.operandType("d");
    const Value a = op["a"].to(type), b = op["b"].to(type);
    writeProduct(op, op.has("hi") ? multiplyHigh(a, b) : a * b);
}

void lowerMultiply24(Emitter &op) {
    const Value a = op["a"] << 8, b = op["b"] << 8;
    writeProduct(op, op.has("hi") ? multiplyHigh(a, b) : (a >> 8) * (b >> 8));
}

void lowerSumOfDifference(Emitter &op) { op.write("d", absoluteDifference(op["a"], op["b"]) + op["c"]); }

// The divisor is made safe whatever the dividend, so that it stays uniform if it was. The hardware gives all ones
// for a divisor of zero.
void lowerDivision(Emitter &op) {
    const Value a = op["a"], b = op["b"];
    const bool isSigned = op.type().isSigned();
    const Value divisor = select(isSigned ? (b + 1).as(op.type().asUnsigned()) <= 1 : b == 0, 1, b);
    Value result = op.opcode() == "div" ? a / divisor : a % divisor;
    if (op.opcode() == "div" && isSigned)
        result = select(b == -1, -a, result);
    op.write("d", select(b == 0, -1, result));
}

void lowerAbsolute(Emitter &op) { op.write("d", max(op["a"], -op["a"])); }

void lowerNegate(Emitter &op) { op.write("d", -op["a"]); }

void lowerMinimum(Emitter &op) { op.write("d", min(op["a"], op["b"])); }

void lowerMaximum(Emitter &op) { op.write("d", max(op["a"], op["b"])); }

void lowerDotProduct(Emitter &op) {
    const Values a = split(op["a"], op.type(0).withBits(op.opcode() == "dp4a" ? 8 : 16));
    const Values b = split(op["b"], op.type(1).withBits(8));
    const size_t first = op.has("hi") ? 2 : 0;
    Value sum = op["c"];
    for (size_t index = 0; index < a.size(); ++index)
        sum = sum + a[index].to(s32) * b[first + index].to(s32);
    op.write("d", sum);
}

constexpr auto forms = std::to_array<Form>({
    {"add.type =d, a, b", "", 10, lowerAdd},
    {"add.sat.s32 =d, a, b", "", 10, lowerAdd},
    {"add.u16x2|s16x2 =d, a, b", "", 90},
    {"sub.type =d, a, b", "", 10, lowerSubtract},
    {"sub.sat.s32 =d, a, b", "", 10, lowerSubtract},
    {"mul.hi|lo.type =d, a, b", "", 10, lowerMultiply},
    {"mul.wide.short =d:short*2, a, b", "", 10, lowerMultiply},
    {"mad.hi|lo.type =d, a, b, c", "", 10, lowerMultiply},
    {"mad.wide.short =d:short*2, a, b, c:short*2", "", 10, lowerMultiply},
    {"mad.hi.sat.s32 =d, a, b, c", "", 10, lowerMultiply},
    {"mul24.hi|lo.word =d, a, b", "", 10, lowerMultiply24},
    {"mad24.hi|lo.word =d, a, b, c", "", 10, lowerMultiply24},
    {"mad24.hi.sat.s32 =d, a, b, c", "", 10, lowerMultiply24},
    {"sad.type =d, a, b, c", "", 10, lowerSumOfDifference},
    {"div.type =d, a, b", "", 10, lowerDivision},
    {"rem.type =d, a, b", "", 10, lowerDivision},
    {"abs.signed =d, a", "", 10, lowerAbsolute},
    {"neg.signed =d, a", "", 10, lowerNegate},
    {"min.type =d, a, b", "", 10, lowerMinimum},
    {"min{.relu}.u16x2|s16x2|s32 =d, a, b", "", 90},
    {"max.type =d, a, b", "", 10, lowerMaximum},
    {"max{.relu}.u16x2|s16x2|s32 =d, a, b", "", 90},
    {"dp4a.atype.btype =d, a, b:btype, c", "atype = word; btype = word", 61, lowerDotProduct},
    {"dp2a.hi|lo.atype.btype =d, a, b:btype, c", "atype = word; btype = word", 61, lowerDotProduct},
});

} // namespace

Value multiplyHigh(Value a, Value b) {
    const Type type = a.type();
    if (type.bits < 64) {
        const Type wide = type.withBits(2 * type.bits);
        return (a.to(wide) * b.to(wide)).field(type.bits, type);
    }
    // From the 32-bit products that vector units have. The upper halves carry the signs.
    const auto low = [](Value x) { return x & UINT32_MAX; };
    const Value first = (a >> 32) * low(b) + ((low(a) * low(b)).as(u64) >> 32);
    const Value second = low(a) * (b >> 32) + low(first);
    return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

Value absoluteDifference(Value a, Value b) { return max(a, b) - min(a, b); }

Value clampTo(Type range, Value x) {
    const auto valueBits = [](Type type) { return type.bits - unsigned{type.isSigned()}; };
    const uint64_t highest = UINT64_MAX >> (64 - valueBits(range));
    if (x.type().isSigned() && (!range.isSigned() || range.bits < x.type().bits))
        x = max(x, range.isSigned() ? ~highest : 0);
    return valueBits(range) < valueBits(x.type()) ? min(x, highest) : x;
}

extern const Family integerFamily = {
    "Integer arithmetic",
    "signed = s16 s32 s64; type = u16 u32 u64 signed; word = u32 s32; short = u16 s16 word",
    forms,
};

} // namespace microcuda::ptx
