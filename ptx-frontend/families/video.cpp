// Video instructions, scalar and SIMD (manual 9.7.18). ptxas builds the scalar ones out of other instructions, and its
// results depart from the manual's pseudocode in the corners noted below. We give the hardware's.
#include "ptx-frontend/emitter.h"
#include "ptx-frontend/families/compare.h"
#include "ptx-frontend/families/integer.h"

#include <algorithm>
#include <array>

namespace microcuda::ptx {
namespace {

unsigned partBits(std::string_view selector) { return selector.empty() ? 32 : (selector[0] == 'b' ? 8 : 16); }

unsigned partPosition(std::string_view selector) {
    return selector.empty() ? 0 : (selector[1] - '0') * partBits(selector);
}

// The part of a source that its selector names, as an s64.
Value part(Emitter &op, std::string_view operand) {
    const std::string_view selector = op.selector(operand);
    return op[operand].field(partPosition(selector), op.operandType(operand).withBits(partBits(selector))).to(s64);
}

Value merge(Value whole, Value part, unsigned position, unsigned bits) {
    const uint32_t mask = (UINT32_MAX >> (32 - bits)) << position;
    return (whole & ~mask) | (part.to(u32) << position & mask);
}

// Of signed values wide enough that nothing overflows.
Value primary(Emitter &op, Value a, Value b) {
    const std::string_view opcode = op.opcode();
    if (opcode.starts_with("vadd"))
        return a + b;
    if (opcode.starts_with("vsub"))
        return a - b;
    if (opcode.starts_with("vavrg"))
        return (a + b + (a + b >= 0).to(a.type())) >> 1;
    if (opcode.starts_with("vabsdiff"))
        return absoluteDifference(a, b);
    if (opcode.starts_with("vmin"))
        return min(a, b);
    if (opcode.starts_with("vmax"))
        return max(a, b);
    if (opcode.starts_with("vset"))
        return compare(op.modifier("cmp"), a, b).to(a.type());
    const Value count = op.has("clamp") ? min(b, 32) : b & 31;
    return opcode == "vshl" ? a << count : a >> count;
}

Value saturateScalar(Emitter &op, Value result) {
    const Type type = op.type();
    // A shift has 34 bits, and saturates to a word even where a part is kept.
    if (op.opcode().starts_with("vsh"))
        return clampTo(type, result << 30 >> 30);
    // For a part, a negative result counts as too large. An unsigned word has no upper limit.
    if (const unsigned bits = partBits(op.selector("d")); bits < 32)
        return clampTo(type.withBits(bits), result.as(u64));
    return type.isSigned() ? clampTo(type, result) : max(result, 0);
}

// The operands are compared in 64 bits, signed as the first type is. Some results come extended from bit 31.
Value secondary(Emitter &op, Value result) {
    if (op.opcode() == "vadd" || op.opcode() == "vsub" || (op.opcode() == "vshl" && op.has("sat")))
        result = result.to(s32).to(s64);
    const Value c = op["c"].to(op.type().withBits(64));
    if (op.has("add"))
        return c + result;
    return op.has("min") ? min(c, result) : max(c, result);
}

void lowerScalar(Emitter &op) {
    Value result = primary(op, part(op, "a"), part(op, "b"));
    if (op.has("sat"))
        result = saturateScalar(op, result);
    // .h1 takes the result's upper half, where the other selectors take its low bits.
    if (const std::string_view selector = op.selector("d"); !selector.empty())
        result = merge(op["c"], selector == "h1" ? result >> 16 : result, partPosition(selector), partBits(selector));
    else if (op.given("c"))
        result = secondary(op, result);
    op.write("d", result.to(u32));
}

// Whole words are signed whatever their types, which choose only how the sum is scaled and saturated.
void lowerMultiplyAdd(Emitter &op) {
    const bool negatesProduct = op.hasMinus("a") != op.hasMinus("b"), negatesAddend = op.hasMinus("c");
    const bool isSigned = op.type(1).isSigned() || op.type(2).isSigned() || negatesProduct || negatesAddend;
    const auto source = [&](std::string_view operand) { return part(op, operand).to(s32).to(s64); };
    const Value product = source("a") * source("b"), c = source("c");
    Value sum = (negatesProduct ? -product : product) + (negatesAddend ? -c : c) + op.has("po");
    if (op.has("shr7") || op.has("shr15"))
        sum = (sum.as(isSigned ? s64 : u64) >> (op.has("shr7") ? 7 : 15)).as(s64);
    op.write("d", (op.has("sat") ? clampTo(isSigned ? s32 : u32, sum) : sum).to(u32));
}

unsigned lanesOf(const Instruction &op) { return op.opcode().back() - '0'; }

void lowerSimd(Emitter &op) {
    const unsigned lanes = lanesOf(op), bits = 32 / lanes;
    const auto source = [&](std::string_view operand, unsigned lane) {
        const std::string_view selector = op.selector(operand);
        const unsigned index = selector.empty() ? lane + (operand == "b" ? lanes : 0) : selector[lanes - lane] - '0';
        return op[index < lanes ? "a" : "b"]
            .field(index % lanes * bits, op.operandType(operand).withBits(bits))
            .to(s32);
    };
    const std::string_view mask = op.selector("d");
    Value d = op["c"];
    for (unsigned lane = 0; lane < lanes; ++lane) {
        if (!mask.empty() && !mask.contains(static_cast<char>('0' + lane)))
            continue;
        Value result = primary(op, source("a", lane), source("b", lane));
        if (op.has("sat"))
            result = clampTo(op.type().withBits(bits), result);
        d = op.has("add") ? d + result : merge(d, result, lane * bits, bits);
    }
    op.write("d", d);
}

// Whether `selector` is empty, or is `letter` and digits below `limit`.
bool hasDigitsBelow(std::string_view selector, char letter, unsigned limit) {
    const auto isValid = [&](char digit) { return static_cast<unsigned>(digit - '0') < limit; };
    return selector.empty() ||
           (selector.size() > 1 && selector[0] == letter && std::ranges::all_of(selector.substr(1), isValid));
}

const char *checkParts(const Instruction &instruction) {
    for (const std::string_view operand : {"d", "a", "b"}) {
        const std::string_view selector = instruction.selector(operand);
        if (selector.size() > 2 || !(hasDigitsBelow(selector, 'b', 4) || hasDigitsBelow(selector, 'h', 2)))
            return "a selector is one of .b0, .b1, .b2, .b3, .h0 and .h1";
    }
    return nullptr;
}

const char *checkScalar(const Instruction &instruction) {
    const unsigned usesOfThird = !instruction.selector("d").empty() + !instruction.modifier("op2").empty();
    if (usesOfThird != instruction.given("c"))
        return "a third source goes with either a secondary operation or a selector on the destination";
    return checkParts(instruction);
}

const char *checkMultiplyAdd(const Instruction &instruction) {
    const bool a = instruction.hasMinus("a"), b = instruction.hasMinus("b"), c = instruction.hasMinus("c");
    if (instruction.has("po") ? a || b || c : a != b && c)
        return "either the product or the addend may be negated, and neither with .po";
    return instruction.selector("c").empty() ? checkParts(instruction) : "the addend takes no selector";
}

const char *checkSimd(const Instruction &instruction) {
    const unsigned lanes = lanesOf(instruction);
    const char letter = lanes == 2 ? 'h' : 'b';
    for (const std::string_view selector : {instruction.selector("a"), instruction.selector("b")})
        if (!hasDigitsBelow(selector, letter, 2 * lanes) || (!selector.empty() && selector.size() != 1 + lanes))
            return "a source's selector names one part of the two sources for each lane";
    const std::string_view mask = instruction.selector("d");
    if (!hasDigitsBelow(mask, letter, lanes) || std::ranges::adjacent_find(mask, std::less_equal()) != mask.end())
        return "the destination's mask names lanes from the highest down";
    return nullptr;
}

#define OPERANDS " =d.sel, a.sel:atype, b.sel:btype, c"
#define SCALAR(opcode) {opcode ".dtype.atype.btype{.sat}{.op2}" OPERANDS "?", "", 20, lowerScalar, checkScalar}
#define SHIFT(opcode)                                                                                                  \
    {opcode ".dtype.atype.btype{.sat}.clamp|wrap{.op2}" OPERANDS "?", "btype = u32", 20, lowerScalar, checkScalar}
#define SIMD(opcode) {opcode ".dtype.atype.btype{.sat|add}" OPERANDS, "", 30, lowerSimd, checkSimd}

constexpr auto forms = std::to_array<Form>({
    SCALAR("vadd"),
    SCALAR("vsub"),
    SCALAR("vabsdiff"),
    SCALAR("vmin"),
    SCALAR("vmax"),
    SHIFT("vshl"),
    SHIFT("vshr"),
    {"vmad.dtype.atype.btype{.po}{.sat}{.shr7|shr15} =d, -a.sel:atype, -b.sel:btype, -c.sel", "", 20, lowerMultiplyAdd,
     checkMultiplyAdd},
    {"vset.atype.btype.cmp{.op2}" OPERANDS "?", "", 20, lowerScalar, checkScalar},
    SIMD("vadd2"),
    SIMD("vsub2"),
    SIMD("vavrg2"),
    SIMD("vabsdiff2"),
    SIMD("vmin2"),
    SIMD("vmax2"),
    {"vset2.atype.btype.cmp{.add}" OPERANDS, "", 30, lowerSimd, checkSimd},
    SIMD("vadd4"),
    SIMD("vsub4"),
    SIMD("vavrg4"),
    SIMD("vabsdiff4"),
    SIMD("vmin4"),
    SIMD("vmax4"),
    {"vset4.atype.btype.cmp{.add}" OPERANDS, "", 30, lowerSimd, checkSimd},
});

} // namespace

extern const Family videoFamily = {
    "Video",
    "dtype = u32 s32; atype = u32 s32; btype = u32 s32; op2 = add min max; cmp = eq ne lt le gt ge",
    forms,
};

} // namespace microcuda::ptx
