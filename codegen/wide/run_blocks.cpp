// McRunBlocks: the entry point of a kernel whose warps stay whole and wait only at barriers of the whole block.
//
// A block runs in phases. In each, every warp goes on from where it stopped until it reaches a barrier or exits; so
// when a phase is over, the barrier is complete. A kernel without barriers has one phase and keeps no state.
#include "codegen/wide/entry_points.h"

namespace microcuda::codegen {
namespace {

// Where blocks are independent of one another, this many neighbours are walked together.
constexpr unsigned longestRun = 64;

class RunBlocks final : public EntryPoint {
public:
    using EntryPoint::EntryPoint;

    void emit() override {
        threads = blockThreads();
        Value *gridWidth = launchField(lanes.getInt32Ty(), offsetof(McLaunch, grid));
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
        lanes.CreateRetVoid();
    }

    void offer(CallInst &call, ArrayRef<Wide> operands, Value *mask) override {
        if (primitiveOf(&call) != Primitive::BarrierCount)
            return;
        Value *ayes = lanes.CreateUnaryIntrinsic(Intrinsic::ctpop, lanes.intersect(mask, lanes.maskOf(operands[2])));
        lanes.CreateStore(lanes.CreateAdd(lanes.CreateLoad(lanes.getInt32Ty(), votes), ayes), votes);
    }

    void depart(BasicBlock *entry, Value *mask) override {
        if (!regions.waitBefore(entry))
            return jumpTo(entry, mask);
        lanes.CreateStore(lanes.getInt32(pointOf(entry)), stop);
        if (!hasAllLanes(entry))
            lanes.CreateStore(mask, stoppedLanes);
        lanes.CreateStore(lanes.getTrue(), anyWaits);
        lanes.CreateBr(nextWarp);
        lanes.SetInsertPoint(lanes.newBlock("unreached"));
    }

    Wide resume(CallInst &, ArrayRef<Wide>, Value *) override { return lanes.uniform(countedVotes); }

private:
    // The blocks of an image kernel each cover a few short pieces of rows. Going along whole rows instead lets the
    // CPU's prefetcher follow. A kernel with loops is more likely to reuse what its own block has loaded.
    bool walksRows() const {
        return regions.entries().size() == 1 && analysis.flow.loops.empty() &&
               none_of(instructions(analysis.flow.function),
                       [](Instruction &instruction) {
                           const Use *address = addressOperand(instruction);
                           return address && address->get()->getType()->getPointerAddressSpace() == ptx::SharedSpace;
                       }) &&
               analysis.flow.function.getArg(SharedArgument)->use_empty();
    }

    void emitRun(std::array<Value *, 3> block, Value *endX) {
        Value *warpSize = lanes.getInt32(McWarpSize);
        Value *firstX = block[0];
        Value *row = threads;
        if (walksRows())
            row = lanes.CreateAnd(lanes.CreateAdd(blockSize(0), lanes.getInt32(McWarpSize - 1)), -McWarpSize);
        lanes.repeat(lanes.getInt32(0), threads, row, [&](Value *rowStart) {
            Value *rowEnd = lanes.CreateBinaryIntrinsic(Intrinsic::umin, lanes.CreateAdd(rowStart, row), threads);
            lanes.repeat(firstX, endX, lanes.getInt32(1), [&](Value *x) {
                block[0] = x;
                if (regions.entries().size() > 1)
                    return emitPhases(block);
                lanes.repeat(rowStart, rowEnd, warpSize, [&](Value *thread) {
                    emitRegions(warpAt(thread, block, false), lanes.getInt32(0), presentLanes(thread),
                                lanes.newBlock("warp.done"));
                });
            });
        });
    }

    Value *presentLanes(Value *thread) {
        if (hasAllLanes(regions.entries().front()))
            return lanes.allLanes();
        Value *present =
            lanes.CreateBinaryIntrinsic(Intrinsic::umin, lanes.CreateSub(threads, thread), lanes.getInt32(McWarpSize));
        Value *absent = lanes.CreateSub(lanes.getInt32(McWarpSize), present);
        return lanes.CreateLShr(lanes.allLanes(), absent);
    }

    void emitPhases(const std::array<Value *, 3> &block) {
        const auto perWarp = [&](Type *type) {
            return createVariable(function, ArrayType::get(type, maxBlockThreads / McWarpSize));
        };
        AllocaInst *stops = perWarp(lanes.getInt32Ty());
        AllocaInst *masks = perWarp(lanes.maskType());
        const auto selectWarp = [&](Value *thread) {
            Value *warp = lanes.CreateZExt(lanes.CreateLShr(thread, Log2_32(McWarpSize)), lanes.getInt64Ty());
            stop = lanes.CreateGEP(lanes.getInt32Ty(), stops, warp);
            stoppedLanes = lanes.CreateGEP(lanes.maskType(), masks, warp);
        };
        const auto forEachWarp = [&](function_ref<void(Value *)> body) {
            lanes.repeat(lanes.getInt32(0), threads, lanes.getInt32(McWarpSize), [&](Value *thread) {
                selectWarp(thread);
                body(thread);
            });
        };
        forEachWarp([&](Value *thread) {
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
        forEachWarp([&](Value *thread) {
            Value *exited = lanes.getInt32(regions.entries().size());
            Value *point = lanes.CreateLoad(lanes.getInt32Ty(), stop);
            BasicBlock *alive = lanes.newBlock("alive");
            nextWarp = lanes.newBlock("next.warp");
            lanes.CreateCondBr(lanes.CreateICmpEQ(point, exited), nextWarp, alive);
            lanes.SetInsertPoint(alive);
            Value *mask = lanes.CreateLoad(lanes.maskType(), stoppedLanes);
            emitRegions(warpAt(thread, block, true), point, mask, lanes.newBlock("exited"));
            lanes.CreateStore(exited, stop);
            lanes.CreateBr(nextWarp);
            lanes.SetInsertPoint(nextWarp);
        });
        BasicBlock *done = lanes.newBlock("block.done");
        lanes.CreateCondBr(lanes.CreateLoad(lanes.getInt1Ty(), anyWaits), phase, done);
        lanes.SetInsertPoint(done);
    }

    Value *threads = nullptr;
    Value *stop = nullptr; // where the current warp's point and lanes are kept between phases
    Value *stoppedLanes = nullptr;
    AllocaInst *anyWaits = nullptr;
    AllocaInst *votes = nullptr;   // at the barrier that ends this phase
    Value *countedVotes = nullptr; // at the one before it
    BasicBlock *nextWarp = nullptr;
};

} // namespace

std::unique_ptr<EntryPoint> createRunBlocks(Kernel &kernel, const ShapeAnalysis &analysis) {
    IRBuilder<> types(kernel.module.getContext());
    auto *type = FunctionType::get(types.getVoidTy(),
                                   {types.getPtrTy(), types.getPtrTy(), types.getInt64Ty(), types.getInt64Ty()}, false);
    return std::make_unique<RunBlocks>(kernel, analysis, type);
}

} // namespace microcuda::codegen
