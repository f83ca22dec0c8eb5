// McStepWarp: the entry point of a kernel whose lanes need the driver's scheduler. It runs some lanes of one warp
// through a region, and reports where each waits. A warp that is whole goes straight on unless it must wait for others.
#include "codegen/analysis/meetings.h"
#include "codegen/wide/collectives.h"
#include "codegen/wide/entry_points.h"

namespace microcuda::codegen {
namespace {

class StepWarp final : public EntryPoint {
public:
    using EntryPoint::EntryPoint;

    void emit() override {
        waits = createVariable(function, lanes.getInt32Ty());
        lanes.CreateStore(lanes.getInt32(0), waits);
        Value *index = loadField(lanes, lanes.getInt32Ty(), function.getArg(3), offsetof(McWarp, index));
        Value *thread = lanes.CreateMul(index, lanes.getInt32(McWarpSize));
        const Gang gang = gangAt(thread, blockCoordinates(function.getArg(2)), true);
        emitRegions(gang, function.getArg(4), function.getArg(5), lanes.newBlock("done"));
        lanes.CreateRet(lanes.CreateLoad(lanes.getInt32Ty(), waits));
    }

    void offer(CallInst &call, ArrayRef<Wide> operands, Value *mask) override {
        const auto offerValue = [&](const Wide &value) {
            write(offsetof(McWarp, offered),
                  lanes.CreateZExt(lanes.vectorOf(value), lanes.vectorType(lanes.getInt64Ty())), mask);
        };
        if (meetingKindOf(&call) == MeetingKind::Collective) {
            write(offsetof(McWarp, members), lanes.vectorOf(operands[0]), mask);
            if (call.arg_size() > 1)
                offerValue(operands[1]);
        } else if (meetingKindOf(&call) == MeetingKind::Barrier) {
            write(offsetof(McWarp, barrier), lanes.CreateAnd(lanes.vectorOf(operands[0]), barrierCount - 1), mask);
            write(offsetof(McWarp, threads), lanes.vectorOf(operands[1]), mask);
            offerValue(call.arg_size() > 2 ? operands[2] : lanes.uniform(lanes.getFalse()));
        }
    }

    void depart(BasicBlock *entry, Value *mask) override {
        CallInst *call = regions.waitBefore(entry);
        const McWaitReason reason = reasonToWaitAt(call);
        if (reason == McWaitNone && !regions.isSplit(entry))
            return jumpTo(entry, mask);
        if (reason == McWaitNone || reason == McWaitWarp) {
            lanes.ifThen(lanes.CreateICmpEQ(mask, lanes.allLanes()), [&] {
                if (call && call->arg_size() > 1)
                    write(offsetof(McWarp, received), read(offsetof(McWarp, offered), lanes.getInt64Ty()),
                          lanes.allLanes());
                jumpTo(entry, mask);
            });
        }

        Value *count = lanes.CreateLoad(lanes.getInt32Ty(), waits);
        Value *wait =
            lanes.CreateGEP(ArrayType::get(lanes.getInt8Ty(), sizeof(McWait)), field(offsetof(McWarp, waits)), count);
        lanes.CreateStore(mask, offsetBy(lanes, wait, offsetof(McWait, lanes)));
        lanes.CreateStore(lanes.getInt32(pointOf(entry)), offsetBy(lanes, wait, offsetof(McWait, point)));
        lanes.CreateStore(lanes.getInt32(reason), offsetBy(lanes, wait, offsetof(McWait, reason)));
        lanes.CreateStore(lanes.CreateAdd(count, lanes.getInt32(1)), waits);
    }

    Wide resume(CallInst &call, ArrayRef<Wide> operands, Value *mask) override {
        Value *received = read(offsetof(McWarp, received), lanes.getInt64Ty());
        if (meetingKindOf(&call) == MeetingKind::Barrier)
            return lanes.uniform(
                lanes.CreateTrunc(lanes.CreateExtractElement(received, lanes.firstLane(mask)), call.getType()));
        SmallVector<Wide, 4> exchanged(operands);
        exchanged[0] = lanes.varying(read(offsetof(McWarp, members), lanes.getInt32Ty()));
        exchanged[1] = lanes.varying(lanes.CreateTrunc(received, lanes.vectorType(operands[1].type)));
        return widenCollective(lanes, call, exchanged, Shape::varying(), lanes.allLanes(), mask);
    }

private:
    static constexpr unsigned barrierCount = 16;

    static McWaitReason reasonToWaitAt(const CallInst *call) {
        if (!call)
            return McWaitNone;
        if (meetingKindOf(call) == MeetingKind::Barrier)
            return primitiveOf(call) == Primitive::BarrierArrive ? McWaitArrive : McWaitBarrier;
        return meetingKindOf(call) == MeetingKind::Yield ? McWaitYield : McWaitWarp;
    }

    Value *field(size_t offset) { return offsetBy(lanes, function.getArg(3), offset); }
    Value *read(size_t offset, Type *element) {
        return lanes.CreateAlignedLoad(lanes.vectorType(element), field(offset), Align(4));
    }

    void write(size_t offset, Value *vector, Value *mask) {
        Value *old = lanes.loadForBlending(vector->getType(), field(offset), Align(4));
        lanes.CreateAlignedStore(lanes.blend(mask, vector, old), field(offset), Align(4));
    }

    AllocaInst *waits = nullptr; // how many have been reported
};

} // namespace

std::unique_ptr<EntryPoint> createStepWarp(Kernel &kernel, const ShapeAnalysis &analysis) {
    IRBuilder<> types(kernel.module.getContext());
    Type *pointer = types.getPtrTy();
    Type *number = types.getInt32Ty();
    auto *type = FunctionType::get(number, {pointer, pointer, types.getInt64Ty(), pointer, number, number}, false);
    return std::make_unique<StepWarp>(kernel, analysis, type);
}

} // namespace microcuda::codegen
