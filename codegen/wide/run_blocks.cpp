// McRunBlocks: the entry point of a kernel whose warps stay whole and wait only at barriers of the whole block.
//
// A block runs in phases. In each, every gang goes on from where it stopped until it reaches a barrier or exits; so
// when a phase is over, the barrier is complete. A kernel without barriers has one phase and keeps no state.
#include "codegen/analysis/gang_size.h"
#include "codegen/wide/entry_points.h"
#include "codegen/wide/streaming.h"

namespace microcuda::codegen {
namespace {

// Where blocks are independent of one another, this many neighbours are walked together.
constexpr unsigned longestRun = 64;

class RunBlocks final : public EntryPoint {
public:
    using EntryPoint::EntryPoint;

    void emit() override {
        threads = blockThreads();
        Value *gridWidth = gridSize(0);
        Value *gridThreads = lanes.CreateZExt(threads, lanes.getInt64Ty());
        for (const unsigned axis : {0, 1, 2})
            gridThreads = lanes.CreateMul(gridThreads, lanes.CreateZExt(gridSize(axis), lanes.getInt64Ty()));
        decideOnBypass(lanes, analysis.flow.function, gridThreads);
        Value *end = function.getArg(3);
        AllocaInst *next = createVariable(function, lanes.getInt64Ty());
        lanes.CreateStore(function.getArg(2), next);

        // A run is consecutive blocks in one row of the grid.
        BasicBlock *run = lanes.newBlock("run");
        BasicBlock *done = lanes.newBlock("done");
        lanes.CreateCondBr(lanes.CreateICmpULT(function.getArg(2), end), run, done);
        lanes.SetInsertPoint(run);
        Value *first = lanes.CreateLoad(lanes.getInt64Ty(), next);
        const std::array<Value *, 3> block = blockCoordinates(first);
        Value *length = lanes.CreateZExt(lanes.CreateSub(gridWidth, block[0]), lanes.getInt64Ty());
        length = lanes.CreateBinaryIntrinsic(Intrinsic::umin, length, lanes.CreateSub(end, first));
        length = lanes.CreateBinaryIntrinsic(Intrinsic::umin, length, lanes.getInt64(longestRun));
        emitRun(block, lanes.CreateAdd(block[0], lanes.CreateTrunc(length, lanes.getInt32Ty())));

        Value *following = lanes.CreateAdd(first, length);
        lanes.CreateStore(following, next);
        lanes.CreateCondBr(lanes.CreateICmpULT(following, end), run, done);
        lanes.SetInsertPoint(done);
        finishBypass(lanes);
        lanes.CreateRetVoid();
    }

    void offer(CallInst &call, ArrayRef<Wide> operands, Value *mask) override {
        if (primitiveOf(&call) != Primitive::BarrierCount)
            return;
        Value *ayes = lanes.CreateUnaryIntrinsic(Intrinsic::ctpop, lanes.intersect(mask, lanes.maskOf(operands[2])));
        Value *earlier = lanes.CreateLoad(lanes.getInt32Ty(), votes);
        lanes.CreateStore(lanes.CreateAdd(earlier, lanes.CreateZExtOrTrunc(ayes, earlier->getType())), votes);
    }

    void depart(BasicBlock *entry, Value *mask) override {
        if (!regions.waitBefore(entry))
            return jumpTo(entry, mask);
        lanes.CreateStore(lanes.getInt32(pointOf(entry)), stop);
        if (!hasAllLanes(entry))
            lanes.CreateStore(mask, stoppedLanes);
        lanes.CreateStore(lanes.getTrue(), anyWaits);
        lanes.CreateBr(nextGang);
        lanes.SetInsertPoint(lanes.newBlock("unreached"));
    }

    Wide resume(CallInst &, ArrayRef<Wide>, Value *) override { return lanes.uniform(countedVotes); }

private:
    // A gang starts at a multiple of its number of blocks, so the first and the last may reach outside the run.
    void emitRunAcrossBlocks(std::array<Value *, 3> block, Value *endX) {
        const GangSize size = analysis.gang;
        Value *firstX = block[0];
        lanes.repeat(lanes.getInt32(0), threads, lanes.getInt32(size.lanesPerBlock()), [&](Value *thread) {
            lanes.repeat(lanes.CreateAnd(firstX, -size.blocks), endX, lanes.getInt32(size.blocks), [&](Value *x) {
                const auto lanesBetween = [&](Value *from, Value *to) {
                    Value *blocks = lanes.CreateBinaryIntrinsic(Intrinsic::usub_sat, to, from);
                    return lanes.CreateZExtOrTrunc(lanes.CreateMul(blocks, lanes.getInt32(size.lanesPerBlock())),
                                                   lanes.maskType());
                };
                Value *early = lanesBetween(x, firstX);
                Value *late = lanesBetween(endX, lanes.CreateAdd(x, lanes.getInt32(size.blocks)));
                Value *present =
                    lanes.CreateAnd(lanes.CreateShl(lanes.allLanes(), early), lanes.CreateLShr(lanes.allLanes(), late));
                block[0] = x;
                emitRegions(gangAt(thread, block, false), lanes.getInt32(0), present, lanes.newBlock("gang.done"));
            });
        });
    }

    void emitRun(std::array<Value *, 3> block, Value *endX) {
        if (analysis.gang.blocks > 1)
            return emitRunAcrossBlocks(block, endX);
        Value *gangSize = lanes.getInt32(lanes.count);
        Value *firstX = block[0];
        Value *row = threads;
        if (walksRows(analysis))
            row = lanes.CreateAnd(lanes.CreateAdd(blockSize(0), lanes.getInt32(lanes.count - 1)), -lanes.count);
        lanes.repeat(lanes.getInt32(0), threads, row, [&](Value *rowStart) {
            Value *rowEnd = lanes.CreateBinaryIntrinsic(Intrinsic::umin, lanes.CreateAdd(rowStart, row), threads);
            lanes.repeat(firstX, endX, lanes.getInt32(1), [&](Value *x) {
                block[0] = x;
                if (regions.entries().size() > 1)
                    return emitPhases(block);
                lanes.repeat(rowStart, rowEnd, gangSize, [&](Value *thread) {
                    emitRegions(gangAt(thread, block, false), lanes.getInt32(0), presentLanes(thread),
                                lanes.newBlock("gang.done"));
                });
            });
        });
    }

    Value *presentLanes(Value *thread) {
        if (hasAllLanes(regions.entries().front()))
            return lanes.allLanes();
        Value *present =
            lanes.CreateBinaryIntrinsic(Intrinsic::umin, lanes.CreateSub(threads, thread), lanes.getInt32(lanes.count));
        Value *absent = lanes.CreateSub(lanes.getInt32(lanes.count), present);
        return lanes.CreateLShr(lanes.allLanes(), lanes.CreateTrunc(absent, lanes.maskType()));
    }

    void emitPhases(const std::array<Value *, 3> &block) {
        const auto perGang = [&](Type *type) {
            return createVariable(function, ArrayType::get(type, maxBlockThreads / lanes.count));
        };
        AllocaInst *stops = perGang(lanes.getInt32Ty());
        AllocaInst *masks = perGang(lanes.maskType());
        const auto forEachGang = [&](function_ref<void(Value *)> body) {
            lanes.repeat(lanes.getInt32(0), threads, lanes.getInt32(lanes.count), [&](Value *thread) {
                Value *gang = lanes.CreateZExt(lanes.CreateLShr(thread, Log2_32(lanes.count)), lanes.getInt64Ty());
                stop = lanes.CreateGEP(lanes.getInt32Ty(), stops, gang);
                stoppedLanes = lanes.CreateGEP(lanes.maskType(), masks, gang);
                body(thread);
            });
        };
        forEachGang([&](Value *thread) {
            lanes.CreateStore(lanes.getInt32(0), stop);
            if (!hasAllLanes(regions.entries().front()))
                lanes.CreateStore(presentLanes(thread), stoppedLanes);
        });

        anyWaits = createVariable(function, lanes.getInt1Ty());
        votes = createVariable(function, lanes.getInt32Ty());
        BasicBlock *phase = lanes.newBlock("phase");
        lanes.CreateBr(phase);
        lanes.SetInsertPoint(phase);
        countedVotes = lanes.CreateLoad(lanes.getInt32Ty(), votes);
        lanes.CreateStore(lanes.getInt32(0), votes);
        lanes.CreateStore(lanes.getFalse(), anyWaits);
        forEachGang([&](Value *thread) {
            Value *exited = lanes.getInt32(regions.entries().size());
            Value *point = lanes.CreateLoad(lanes.getInt32Ty(), stop);
            BasicBlock *alive = lanes.newBlock("alive");
            nextGang = lanes.newBlock("next.gang");
            lanes.CreateCondBr(lanes.CreateICmpEQ(point, exited), nextGang, alive);
            lanes.SetInsertPoint(alive);
            Value *mask = lanes.CreateLoad(lanes.maskType(), stoppedLanes);
            emitRegions(gangAt(thread, block, true), point, mask, lanes.newBlock("exited"));
            lanes.CreateStore(exited, stop);
            lanes.CreateBr(nextGang);
            lanes.SetInsertPoint(nextGang);
        });
        BasicBlock *done = lanes.newBlock("block.done");
        lanes.CreateCondBr(lanes.CreateLoad(lanes.getInt1Ty(), anyWaits), phase, done);
        lanes.SetInsertPoint(done);
    }

    Value *threads = nullptr;
    Value *stop = nullptr; // where the current gang's point and lanes are kept between phases
    Value *stoppedLanes = nullptr;
    AllocaInst *anyWaits = nullptr;
    AllocaInst *votes = nullptr;   // at the barrier that ends this phase
    Value *countedVotes = nullptr; // at the one before it
    BasicBlock *nextGang = nullptr;
};

} // namespace

std::unique_ptr<EntryPoint> createRunBlocks(Kernel &kernel, const ShapeAnalysis &analysis) {
    IRBuilder<> types(kernel.module.getContext());
    auto *type = FunctionType::get(types.getVoidTy(),
                                   {types.getPtrTy(), types.getPtrTy(), types.getInt64Ty(), types.getInt64Ty()}, false);
    return std::make_unique<RunBlocks>(kernel, analysis, type);
}

} // namespace microcuda::codegen
