// The memory in which a gang keeps the values that live from one region into another.
#pragma once

#include "codegen/analysis/shape_analysis.h"
#include "codegen/wide/lanes.h"

namespace microcuda::codegen {

class Slots {
public:
    explicit Slots(const ShapeAnalysis &analysis, Lanes &lanes);

    // Whether another region computes the value again rather than loading it.
    bool isRecomputed(const Instruction *value) const;
    bool has(const Instruction *value) const { return offsets.contains(value); }
    unsigned bytes() const { return size; }

    // `state` is the gang's memory. Lanes outside `mask` keep what they have, where they have a value of their own.
    void save(Value *state, Instruction *value, const Wide &wide, Value *mask);
    Wide load(Value *state, Instruction *value);

private:
    Wide emptyValue(Instruction *value) const;

    const ShapeAnalysis &analysis;
    Lanes &lanes;
    DenseMap<const Instruction *, SmallVector<unsigned, 2>> offsets; // of each part
    unsigned size = 0;
};

} // namespace microcuda::codegen
