// The two kinds of function that the driver calls (see <microcuda/kernel.h>), and what they have in common.
#pragma once

#include "codegen/wide/gang.h"

namespace microcuda::codegen {

class EntryPoint : public Waiting {
public:
    EntryPoint(Kernel &kernel, const ShapeAnalysis &analysis, FunctionType *type);

    virtual void emit() = 0;

    Function &function;

protected:
    Value *launchField(Type *type, size_t offset) {
        return loadField(lanes, type, function.getArg(LaunchArgument), offset);
    }
    Value *blockSize(unsigned axis) { return readBlockSize(lanes, kernel.variant.blocks, axis); }
    Value *gridSize(unsigned axis) { return readGridSize(lanes, axis); }
    Value *blockThreads();
    std::array<Value *, 3> blockCoordinates(Value *block);

    // Whether every gang has all its lanes when it starts, and when it comes to the region at `entry`.
    bool hasAllLanes(const BasicBlock *entry) const;

    // `keepsMemory` says that the gang's local memory must outlast the turns of other gangs.
    Gang gangAt(Value *thread, const std::array<Value *, 3> &block, bool keepsMemory);

    // Sends the gang to the region that `point` names, with the lanes of `mask`, and from there to `done`.
    void emitRegions(const Gang &gang, Value *point, Value *mask, BasicBlock *done);
    unsigned pointOf(const BasicBlock *entry) const;
    void jumpTo(const BasicBlock *entry, Value *mask);

    Kernel &kernel;
    const ShapeAnalysis &analysis;
    const Regions &regions;
    Lanes lanes;
    Slots slots;

private:
    SmallVector<BasicBlock *> regionCode; // by point
    AllocaInst *regionMask = nullptr;
};

std::unique_ptr<EntryPoint> createRunBlocks(Kernel &kernel, const ShapeAnalysis &analysis);
std::unique_ptr<EntryPoint> createStepWarp(Kernel &kernel, const ShapeAnalysis &analysis);

} // namespace microcuda::codegen
