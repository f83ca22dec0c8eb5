// Barriers of a block and of a warp (manual 9.7.13.1 and 9.7.13.2).
#include "ptx-frontend/emitter.h"

#include <array>

namespace microcuda::ptx {
namespace {

constexpr unsigned barriersPerBlock = 16;

// The hardware reads only the low bits of a barrier's number.
Values barrierOperands(Emitter &op) {
    return {op["a"] & (barriersPerBlock - 1), op.given("b") ? op["b"] : op.constant(u32, 0)};
}

void lowerSync(Emitter &op) { op.primitive(Primitive::BarrierSync, barrierOperands(op)); }
void lowerArrive(Emitter &op) { op.primitive(Primitive::BarrierArrive, barrierOperands(op)); }
void lowerWarpSync(Emitter &op) { op.primitive(Primitive::WarpSync, {op["members"]}); }

void lowerReduce(Emitter &op) {
    Values operands = barrierOperands(op);
    operands.push_back(op.has("and") ? !op["c"] : op["c"]);
    const Value count = op.primitive(Primitive::BarrierCount, operands);
    if (op.has("popc"))
        op.write("d", count);
    else
        op.write("d", op.has("and") ? count == 0 : count != 0);
}

const char *checkBarrier(const Instruction &instruction) {
    if (instruction.immediate("a").value_or(0) >= barriersPerBlock)
        return "barriers are numbered from 0 to 15";
    if (instruction.immediate("b").value_or(0) % 32 != 0)
        return "the number of threads must be a multiple of 32";
    return nullptr;
}

constexpr auto forms = std::to_array<Form>({
    {"bar{.cta}.sync a, b?", "", 10, lowerSync, checkBarrier},
    {"bar{.cta}.arrive a, b", "", 20, lowerArrive, checkBarrier},
    {"bar{.cta}.red.popc.u32 =d, a, b?, c:pred", "", 20, lowerReduce, checkBarrier},
    {"bar{.cta}.red.and|or.pred =d, a:u32, b:u32?, c", "", 20, lowerReduce, checkBarrier},
    {"bar.warp.sync members", "", 30, lowerWarpSync},
    {"barrier{.cta}.sync{.aligned} a, b?", "", 30, lowerSync, checkBarrier},
    {"barrier{.cta}.arrive{.aligned} a, b", "", 30, lowerArrive, checkBarrier},
    {"barrier{.cta}.red.popc{.aligned}.u32 =d, a, b?, c:pred", "", 30, lowerReduce, checkBarrier},
    {"barrier{.cta}.red.and|or{.aligned}.pred =d, a:u32, b:u32?, c", "", 30, lowerReduce, checkBarrier},
    {"barrier.cluster.* ...", "", 90},
    {"elect.sync ...", "", 90},
    {"griddepcontrol.* ...", "", 90},
    {"clusterlaunchcontrol.* ...", "", 100},
});

} // namespace

extern const Family barrierFamily = {"Barriers", "", forms};

} // namespace microcuda::ptx
