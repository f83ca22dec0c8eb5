// Comparison and selection (manual 9.7.6 and 9.7.7).
#include "ptx-frontend/families/compare.h"

#include "ptx-frontend/emitter.h"
#include "ptx-frontend/float_operation.h"

#include <algorithm>
#include <array>

namespace microcuda::ptx {
namespace {

struct Relation {
    std::string_view name, unsignedName;
    std::string_view opposite; // of floats: it holds if either is NaN
    Value (*holds)(Value, Value);
};

constexpr auto relations = std::to_array<Relation>({
    {"eq", "", "neu", operator==},
    {"ne", "", "equ", [](Value a, Value b) {
    return a.type().isFloat() ? (a < b) | (a > b) : a != b; }},
    {"lt", "lo", "geu", operator<},
    {"le", "ls", "gtu", operator<=},
    {"gt", "hi", "leu", operator>},
    {"ge", "hs", "ltu", operator>=},
    {"num", "", "nan", [](Value a, Value b) {
    return !(isNaN(a) | isNaN(b)); }},
});

// One predicate for each lane of the operands.
Values compareLanes(Emitter &op) {
    const Type lane = op.operandType("a").lane();
    const Value a = flushedFor(op, op["a"]), b = flushedFor(op, op["b"]);
    const auto number = [&](Value whole, unsigned position) {
        const Value part = whole.type() == lane ? whole : whole.field(position, lane);
        return lane.isFloat() ? widen(part) : part;
    };
    Values results;
    for (unsigned position = 0; position < a.type().bits; position += lane.bits)
        results.push_back(compare(op.modifier("cmp"), number(a, position), number(b, position)));
    return results;
}

Value combine(Emitter &op, Value holds) {
    if (!op.given("c"))
        return holds;
    if (op.has("xor"))
        return holds ^ op["c"];
    return op.has("and") ? holds & op["c"] : holds | op["c"];
}

void lowerSetPredicate(Emitter &op) {
    const Values holds = compareLanes(op);
    op.write("p", combine(op, holds[0]));
    if (op.given("q"))
        op.write("q", combine(op, holds.size() == 2 ? holds[1] : !holds[0]));
}

void lowerSet(Emitter &op) {
    Values results = compareLanes(op);
    const Type type = op.type();
    const uint64_t one = ((uint64_t{1} << type.exponentBits) - 1) >> 1 << type.mantissaBits;
    const Value truth = op.constant(b8.withBits(type.bits / results.size()), type.isFloat() ? one : UINT64_MAX);
    for (Value &result : results)
        result = select(combine(op, result), truth, 0);
    op.write("d", concatenate(results));
}

void lowerSelect(Emitter &op) { op.write("d", select(op["c"], op["a"], op["b"])); }

void lowerSelectBySign(Emitter &op) { op.write("d", select(flushedFor(op, op["c"]) >= 0, op["a"], op["b"])); }

const char *checkComparison(const Instruction &instruction) {
    const Type type = instruction.operandType("a");
    const std::string_view name = instruction.modifier("cmp");
    const bool hasOperator = instruction.has("and") || instruction.has("or") || instruction.has("xor");
    if (hasOperator != instruction.given("c"))
        return "the last predicate and one of .and, .or and .xor go together";
    if (type.kind == Type::Kind::Bits && name != "eq" && name != "ne")
        return "a bit type is compared only with .eq and .ne";
    if (type.kind != Type::Kind::Unsigned && std::ranges::count(relations, name, &Relation::unsignedName) > 0)
        return ".lo, .ls, .hi and .hs compare unsigned types only";
    if (!type.isFloat() && name.size() == 3)
        return "this comparison needs a floating-point type";
    if (instruction.has("ftz") && (!type.isFloat() || type == f64))
        return ".ftz needs an f32 or f16 comparison";
    return nullptr;
}

constexpr auto forms = std::to_array<Form>({
    {"set.cmp{.op}{.ftz}.u32|s32|f32.type =d, a:type, b:type, c:pred?", "", 10, lowerSet, checkComparison},
    {"set.cmp{.op}{.ftz}.f16.stype =d, a:stype, b:stype, c:pred?", "stype = type f16", 53, lowerSet, checkComparison},
    {"set.cmp{.op}{.ftz}.u16|s16|u32|s32.f16 =d, a:f16, b:f16, c:pred?", "", 53, lowerSet, checkComparison},
    {"set.cmp{.op}{.ftz}.f16x2|u32|s32.f16x2 =d, a:f16x2, b:f16x2, c:pred?", "", 53, lowerSet, checkComparison},
    {"set.cmp{.op}.bf16.stype ...", "stype = type f16 bf16", 90},
    {"set.cmp{.op}.u16|s16|u32|s32|bf16x2.bf16|bf16x2 ...", "", 90},
    {"setp.cmp{.op}{.ftz}.type =p|q:pred, a, b, c:pred?", "", 10, lowerSetPredicate, checkComparison},
    {"setp.cmp{.op}{.ftz}.f16 =p:pred, a, b, c:pred?", "", 53, lowerSetPredicate, checkComparison},
    {"setp.cmp{.op}{.ftz}.f16x2 =p|q:pred, a, b, c:pred?", "", 53, lowerSetPredicate, checkComparison},
    {"setp.cmp{.op}.bf16|bf16x2 ...", "", 90},
    {"selp.type =d, a, b, c:pred", "", 10, lowerSelect},
    {"slct.type.s32 =d, a, b, c:s32", "", 10, lowerSelectBySign},
    {"slct{.ftz}.type.f32 =d, a, b, c:f32", "", 10, lowerSelectBySign},
});

} // namespace

Value compare(std::string_view relation, Value a, Value b) {
    const Relation &row = *std::ranges::find_if(relations, [&](const Relation &candidate) {
        return relation == candidate.name || relation == candidate.unsignedName || relation == candidate.opposite;
    });
    return relation == row.opposite ? !row.holds(a, b) : row.holds(a, b);
}

extern const Family compareFamily = {
    "Comparison and selection",
    "cmp = eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan; op = and or xor; "
    "type = b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64@13",
    forms,
};

} // namespace microcuda::ptx
