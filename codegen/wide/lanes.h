// The vocabulary of wide code: values that stand for a whole gang, masks, and structured control flow.
//
// A mask is an integer with a bit for each lane. Code runs only under a mask that is not empty.
#pragma once

#include "codegen/analysis/shape.h"
#include "codegen/ir.h"
#include "pack/target.h"

#include <llvm/Analysis/TargetFolder.h>

namespace microcuda::codegen {

// A value of the per-thread kernel, for all lanes.
struct Wide {
    Shape shape;
    Type *type = nullptr; // of one lane's value; never a pointer
    // If varying: a vector, or a mask if the type is i1. Otherwise the bases, then the masks of the wraps or the index.
    SmallVector<Value *, 4> parts;
    Value *flags = nullptr; // a varying i1 as the vector that it came from, where that is at hand

    ArrayRef<Value *> wrapMasks() const { return ArrayRef(parts).slice(shape.groups(), shape.wraps.size()); }
};

class Lanes : public IRBuilder<TargetFolder> {
public:
    Lanes(Function &function, unsigned count, CpuTarget target);

    bool hasMaskRegisters() const { return target == CpuTarget::X86V4; }
    bool hasGathers() const { return target == CpuTarget::X86V3 || target == CpuTarget::X86V4; }

    IntegerType *maskType() { return getIntNTy(count); }
    Constant *allLanes() { return Constant::getAllOnesValue(maskType()); }
    Constant *noLanes() { return Constant::getNullValue(maskType()); }
    static bool isFull(Value *mask) { return isa<Constant>(mask) && cast<Constant>(mask)->isAllOnesValue(); }
    Value *intersect(Value *left, Value *right);
    Value *lanesFrom(Value *mask, unsigned first, unsigned size); // as a mask of that size
    Value *firstLane(Value *mask);                                // a lane's number is an i32
    Value *flagsOf(Value *mask);                                  // as a vector of i1

    Type *vectorType(Type *type) const;
    SmallVector<Type *, 4> partTypes(const Shape &shape, Type *type);
    Wide uniform(Value *scalar);
    Wide varying(Value *vector);
    Wide fromMask(Value *mask);

    Value *vectorOf(const Wide &value);
    Value *maskOf(const Wide &condition);
    Value *baseOf(const Wide &value, unsigned lane); // that lane's base and offset, without wraps and index
    Wide convert(const Wide &value, const Shape &shape);
    Value *splat(Value *scalar) { return CreateVectorSplat(count, scalar); }
    Value *constantVector(Type *type, const LaneNumbers &numbers);
    Value *concatenate(ArrayRef<Value *> vectors);

    // `taken` for the lanes of `mask` and `others` for the rest. Both are the part of a varying value.
    Value *blend(Value *mask, Value *taken, Value *others);

    // Loads what is about to be blended and stored back.
    Value *loadForBlending(Type *type, Value *pointer, Align alignment);

    BasicBlock *newBlock(StringRef name) { return BasicBlock::Create(getContext(), name, &function); }
    void ifThen(Value *condition, function_ref<void()> then, function_ref<void()> otherwise = nullptr);
    // Either function may return null, if the other does too.
    Value *ifLikely(Value *condition, function_ref<Value *()> usual, function_ref<Value *()> rare);
    // Runs `body` for begin, begin + step, ... below end, and at least once.
    void repeat(Value *begin, Value *end, Value *step, function_ref<void(Value *)> body);

    // Runs `body` for each lane of the mask in turn, with the lane's number and its own value of each operand.
    using LaneBody = function_ref<void(Value *lane, ArrayRef<Value *> operands)>;
    void forEachLane(Value *mask, ArrayRef<Wide> operands, LaneBody body);
    // The same in more code, which is faster when all lanes are active.
    void forEachLaneQuickly(Value *mask, ArrayRef<Wide> operands, LaneBody body);
    // Likewise, and collects what `body` returns, which may be a structure, into a vector.
    Value *mapLanes(Value *mask, ArrayRef<Wide> operands, Type *type,
                    function_ref<Value *(Value *lane, ArrayRef<Value *> operands)> body);

    // Stack memory for the duration of one instruction. Different numbers give different memory.
    Value *scratch(unsigned number);
    static constexpr unsigned scratchBytes = 64 * McWarpSize; // for each warp
    static constexpr Align vectorAlignment = Align::Constant<64>();

    Function &function;
    const unsigned count;
    const CpuTarget target;
    bool savesCode = false;          // the kernel is so long that extra fast paths cost more than they gain
    Value *bypassesCaches = nullptr; // an i1, or null for never; see streaming.h

private:
    void loopOverLanes(Value *mask, ArrayRef<Wide> operands, unsigned unrolled, LaneBody body);
    Value *laneOf(const Wide &value, Value *lane, Value *spilled);
    Value *asWord(Value *mask);
    Value *hasLane(Value *mask, Value *lane);

    SmallVector<Value *> scratches;
};

} // namespace microcuda::codegen
