// Widens the instructions of one region, block by block, and keeps the wide form of each value.
#pragma once

#include "codegen/wide/address.h"
#include "codegen/wide/gang.h"

namespace microcuda::codegen {

class InstructionWidener {
public:
    InstructionWidener(const ShapeAnalysis &analysis, Lanes &lanes, Slots &slots, const Gang &gang, Waiting &waiting)
        : analysis(analysis), lanes(lanes), slots(slots), gang(gang), waiting(waiting) {}

    // All but the block's phis and its terminator.
    void widen(BasicBlock &block, Value *mask);

    // A value of another region is loaded or computed again on the spot, which keeps it out of registers until then.
    Wide valueOf(Value *value);
    SmallVector<Wide, 4> operandsOf(Instruction &instruction);
    void define(Instruction *value, const Wide &wide, Value *mask);

private:
    Wide widen(Instruction &instruction, Value *mask);
    Wide widenPrimitive(CallInst &call, Value *mask);
    Address addressOf(Instruction &access);
    SmallVector<Instruction *, 4> recordAround(Instruction &first);
    void widenRecord(ArrayRef<Instruction *> record, Value *mask);

    const ShapeAnalysis &analysis;
    Lanes &lanes;
    Slots &slots;
    const Gang &gang;
    Waiting &waiting;
    DenseMap<const Value *, Wide> values;
};

} // namespace microcuda::codegen
