// Instructions by which the lanes of a warp exchange values: shfl, vote, match, redux and activemask.
#include "ptx-frontend/emitter.h"

#include <algorithm>
#include <array>

namespace microcuda::ptx {
namespace {

// The forms without .sync act on whichever lanes happen to run together.
Value members(Emitter &op) { return op.given("members") ? op["members"] : op.primitive(Primitive::ActiveMask); }

Value ballot(Emitter &op, Value lanes, Value vote) { return op.primitive(Primitive::WarpBallot, {lanes, vote}); }

void lowerShuffle(Emitter &op) {
    const Value lane = op.laneId().as(s32);
    const Value b = op["b"].as(s32) & 31;
    const Value c = op["c"].as(s32);
    const Value segment = c >> 8 & 31;
    const Value bound = (lane & segment) | (c & 31 & ~segment);

    Value source = (lane & segment) | (b & ~segment);
    if (op.has("up"))
        source = lane - b;
    else if (op.has("down"))
        source = lane + b;
    else if (op.has("bfly"))
        source = lane ^ b;
    const Value inRange = op.has("up") ? source >= bound : source <= bound;
    op.write("d", op.primitive(Primitive::WarpShuffle, {members(op), op["a"], select(inRange, source, lane)}));
    op.write("p", inRange);
}

void lowerVote(Emitter &op) {
    const Value lanes = members(op);
    const auto none = [&](Value vote) { return ballot(op, lanes, vote) == 0; };
    if (op.has("ballot")) {
        op.write("d", ballot(op, lanes, op["a"]));
    } else if (op.has("uni")) {
        const Value noneTrue = none(op["a"]);
        op.write("d", noneTrue | none(!op["a"]));
    } else {
        op.write("d", op.has("all") ? none(!op["a"]) : !none(op["a"]));
    }
}

void lowerMatch(Emitter &op) {
    const Value same = op.primitive(Primitive::WarpMatch, {op["members"], op["a"].to(b64)});
    if (op.has("any")) {
        op.write("d", same);
        return;
    }
    const Value all = same == ballot(op, op["members"], op.constant(pred, 1));
    op.write("d", select(all, same, 0));
    op.write("p", all);
}

void lowerReduction(Emitter &op) {
    static constexpr std::array<std::string_view, 8> names = {"add", "min", "max", "", "", "and", "or", "xor"};
    auto reduction = static_cast<Reduction>(std::ranges::find(names, op.modifier("op")) - names.begin());
    if (op.type() == u32 && !op.has("add"))
        reduction = op.has("min") ? Reduction::UnsignedMin : Reduction::UnsignedMax;
    op.write("d", op.primitive(Primitive::WarpReduce, {op["members"], op["a"], static_cast<unsigned>(reduction)}));
}

void lowerActiveMask(Emitter &op) { op.write("d", op.primitive(Primitive::ActiveMask)); }

constexpr auto forms = std::to_array<Form>({
    {"shfl.sync.mode.b32 =d|p, a, b, c, members", "mode = up down bfly idx", 30, lowerShuffle},
    {"shfl.mode.b32 =d|p, a, b, c", "mode = up down bfly idx", 30, lowerShuffle},
    {"vote.sync.all|any|uni.pred =d, a, members:b32", "", 30, lowerVote},
    {"vote.sync.ballot.b32 =d, a:pred, members", "", 30, lowerVote},
    {"vote.all|any|uni.pred =d, a", "", 12, lowerVote},
    {"vote.ballot.b32 =d, a:pred", "", 20, lowerVote},
    {"match.any.sync.b32|b64 =d:b32, a, members:b32", "", 70, lowerMatch},
    {"match.all.sync.b32|b64 =d|p:b32, a, members:b32", "", 70, lowerMatch},
    {"redux.sync.op.u32|s32 =d, a, members:b32", "op = add min max", 80, lowerReduction},
    {"redux.sync.op.b32 =d, a, members", "op = and or xor", 80, lowerReduction},
    {"redux.sync.min|max{.abs}{.NaN}.f32 =d, a, members:b32", "", 100},
    {"activemask.b32 =d", "", 30, lowerActiveMask},
});

} // namespace

extern const Family warpFamily = {"Warp collectives", "", forms};

} // namespace microcuda::ptx
