// Logic, shifts, bit fields and byte permutation (manual 9.7.1.14 to 9.7.1.22, 9.7.8 and 9.7.9.7).
#include "ptx-frontend/emitter.h"
#include "ptx-frontend/float_formats.h"

#include <array>
#include <utility>

namespace microcuda::ptx {
namespace {

// Shifts by any unsigned count: every bit may be shifted out.
Value shiftLeft(Value a, Value count) { return select(count < a.type().bits, a << count, 0); }

Value shiftRight(Value a, Value count) {
    const unsigned width = a.type().bits;
    return a.type().isSigned() ? a >> min(count, width - 1) : select(count < width, a >> count, 0);
}

Value lowBits(Value like, Value count) { return ~shiftLeft(like.like(-1), count); }

// Extends the low `count` bits as the type of `a` says.
Value extend(Value a, Value count) {
    if (!a.type().isSigned())
        return a & lowBits(a, count);
    const Value spare = a.type().bits - min(count, a.type().bits);
    return shiftRight(shiftLeft(a, spare), spare);
}

Value wrappedIfAsked(Emitter &op, Value count) { return op.has("wrap") ? count & 31 : count; }

Value leadingZeros(Emitter &op, Value a) { return intrinsic("ctlz", {a, op.constant(pred, false)}).to(u32); }

void lowerAnd(Emitter &op) { op.write("d", op["a"] & op["b"]); }

void lowerOr(Emitter &op) { op.write("d", op["a"] | op["b"]); }

void lowerXor(Emitter &op) { op.write("d", op["a"] ^ op["b"]); }

void lowerNot(Emitter &op) { op.write("d", ~op["a"]); }

void lowerLogicalNot(Emitter &op) { op.write("d", (op["a"] == 0).to(op.type())); }

// f = f0 ^ (x & (f0 ^ f1)), where f0 and f1 are the halves of the table for x clear and set.
Value applyTable(Emitter &op, uint64_t table, std::span<const Value> inputs) {
    if (table == 0 || inputs.empty())
        return op.constant(b32, table == 0 ? 0 : -1);
    const unsigned half = 1U << (inputs.size() - 1);
    const uint64_t whenClear = table & ((1U << half) - 1), whenSet = table >> half;
    const Value difference = inputs[0] & applyTable(op, whenClear ^ whenSet, inputs.subspan(1));
    return difference ^ applyTable(op, whenClear, inputs.subspan(1));
}

void lowerTable(Emitter &op) {
    const Value d = applyTable(op, op.immediate("table").value_or(0) & 0xFF, Values{op["a"], op["b"], op["c"]});
    op.write("d", d);
    if (op.given("q"))
        op.write("p", op.has("and") ? (d != 0) & op["q"] : (d != 0) | op["q"]);
}

void lowerShiftLeft(Emitter &op) { op.write("d", shiftLeft(op["a"], op["b"])); }

void lowerShiftRight(Emitter &op) { op.write("d", shiftRight(op["a"], op["b"])); }

void lowerFunnelShift(Emitter &op) {
    const Value low = op["a"], high = op["b"], count = op["c"];
    const Value wrapped = intrinsic(op.has("l") ? "fshl" : "fshr", {high, low, count});
    op.write("d", op.has("wrap") ? wrapped : select(count < 32, wrapped, op.has("l") ? low : high));
}

void lowerPopulationCount(Emitter &op) { op.write("d", intrinsic("ctpop", {op["a"]}).to(u32)); }

void lowerLeadingZeros(Emitter &op) { op.write("d", leadingZeros(op, op["a"])); }

void lowerFindBit(Emitter &op) {
    const unsigned top = op.type().bits - 1;
    const Value a = op.type().isSigned() ? op["a"] ^ op["a"] >> top : op["a"];
    const Value zeros = leadingZeros(op, a);
    op.write("d", op.has("shiftamt") ? select(a == 0, -1, zeros) : top - zeros);
}

void lowerFindNthSet(Emitter &op) {
    op.write("d", callLibrary("mc_find_nth_set", b32, {op["mask"], op["base"], op["offset"]}));
}

void lowerReverse(Emitter &op) { op.write("d", intrinsic("bitreverse", {op["a"]})); }

// The manual cuts positions and lengths to 8 bits. The hardware does so only for 32-bit types.
Value fieldBound(Emitter &op, std::string_view operand) {
    return op.type().bits == 32 ? op[operand] & 0xFF : op[operand];
}

void lowerExtractField(Emitter &op) {
    op.write("d", extend(shiftRight(op["a"], fieldBound(op, "b")), fieldBound(op, "c")));
}

void lowerInsertField(Emitter &op) {
    const Value a = op["a"], position = fieldBound(op, "c");
    const Value field = shiftLeft(lowBits(a, fieldBound(op, "d")), position);
    op.write("f", (shiftLeft(a, position) & field) | (op["b"] & ~field));
}

void lowerExtend(Emitter &op) { op.write("d", extend(op["a"], wrappedIfAsked(op, op["b"]))); }

void lowerMask(Emitter &op) {
    const Value position = wrappedIfAsked(op, op["a"]);
    op.write("d", shiftLeft(lowBits(position, wrappedIfAsked(op, op["b"])), position));
}

// Each mode stands for one of four general selectors.
constexpr auto permuteModes = std::to_array<std::pair<std::string_view, uint64_t>>({
    {"f4e", 0x6543'5432'4321'3210},
    {"b4e", 0x0123'7012'6701'5670},
    {"rc8", 0x3333'2222'1111'0000},
    {"ecl", 0x3333'3222'3211'3210},
    {"ecr", 0x3210'2210'1110'0000},
    {"rc16", 0x3232'1010'3232'1010},
});

void lowerPermute(Emitter &op) {
    Value selectors = op["c"];
    for (const auto &[mode, table] : permuteModes)
        if (op.has(mode))
            selectors = (op.constant(b64, table) >> (selectors & 3) * 16).to(b32);

    Value result = op.constant(b32, 0);
    for (unsigned byte = 0; byte < 4; ++byte) {
        const Value selector = selectors >> 4 * byte;
        const Value onTop = select((selector & 4) != 0, op["b"], op["a"]) << (~selector & 3) * 8;
        const Value chosen = select((selector & 8) != 0, onTop.as(s32) >> 31, onTop);
        result = result | chosen.as(b32) >> 24 << 8 * byte;
    }
    op.write("d", result);
}

constexpr auto forms = std::to_array<Form>({
    {"and.logical =d, a, b", "", 10, lowerAnd},
    {"or.logical =d, a, b", "", 10, lowerOr},
    {"xor.logical =d, a, b", "", 10, lowerXor},
    {"not.logical =d, a", "", 10, lowerNot},
    {"cnot.bits =d, a", "", 10, lowerLogicalNot},
    {"lop3.b32 =d, a, b, c, #table", "", 50, lowerTable},
    {"lop3.or|and.b32 =d|p, a, b, c, #table, q:pred", "", 70, lowerTable},
    {"shl.bits =d, a, b:u32", "", 10, lowerShiftLeft},
    {"shr.type =d, a, b:u32", "type = bits u16 s16 long", 10, lowerShiftRight},
    {"shf.l|r.mode.b32 =d, a, b, c:u32", "", 32, lowerFunnelShift},
    {"popc.b32|b64 =d:u32, a", "", 20, lowerPopulationCount},
    {"clz.b32|b64 =d:u32, a", "", 20, lowerLeadingZeros},
    {"bfind{.shiftamt}.long =d:u32, a", "", 20, lowerFindBit},
    {"fns.b32 =d, mask, base, offset:s32", "", 30, lowerFindNthSet},
    {"brev.b32|b64 =d, a", "", 20, lowerReverse},
    {"bfe.long =d, a, b:u32, c:u32", "", 20, lowerExtractField},
    {"bfi.b32|b64 =f, a, b, c:u32, d:u32", "", 20, lowerInsertField},
    {"szext.mode.u32|s32 =d, a, b:u32", "", 70, lowerExtend},
    {"bmsk.mode.b32 =d, a, b", "", 70, lowerMask},
    {"prmt.b32{.pattern} =d, a, b, c", "pattern = f4e b4e rc8 ecl ecr rc16", 20, lowerPermute},
});

} // namespace

extern const Family bitsFamily = {
    "Logic, shifts and bit fields",
    "bits = b16 b32 b64; logical = pred bits; long = u32 s32 u64 s64; mode = clamp wrap",
    forms,
};

} // namespace microcuda::ptx
