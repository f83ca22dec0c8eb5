// Finds the shape of every value, and with it the branches at which lanes may disagree and the kernel's regions.
// Each of the three depends on the others, so they are refined together. The IR is not changed.
#pragma once

#include "codegen/analysis/regions.h"
#include "codegen/analysis/shape.h"
#include "pack/description.h"

#include <llvm/ADT/SetVector.h>

#include <set>

namespace microcuda::codegen {

// A gang takes consecutive threads of one block, or else the same row of several neighbouring blocks.
struct GangSize {
    unsigned lanes = McWarpSize;
    unsigned blocks = 1;

    unsigned lanesPerBlock() const { return lanes / blocks; }
    bool operator==(const GangSize &) const = default;
};

class ShapeAnalysis {
public:
    ShapeAnalysis(const ControlFlow &flow, const BlockClass &blocks, GangSize gang);

    Shape shapeOf(Value *value) const;

    // The shape in which other regions find the value. Lanes that pass through a split region at different times
    // each keep a value of their own.
    Shape savedShapeOf(Instruction *value) const;

    // What is worth checking for at run time: the shape if lanes stay together and none is at an edge. nvcc peels
    // trips off a loop to unroll the rest, for one, and most warps leave the peeled loop as a whole.
    Shape likelyShapeOf(Value *value) const;
    bool isIrregular(Instruction &instruction) const; // a gather or a scatter in global memory, even at its likeliest

    bool isDivergent(const Loop *loop) const { return divergentLoops.contains(loop); }

    // If the value depends only on the launch and the thread's position: the number of operations that compute it.
    std::optional<unsigned> costToRecompute(const Value *value) const;

    const ControlFlow &flow;
    const GangSize gang;
    Regions regions;

private:
    struct Invariant {
        unsigned cost;
        bool dependsOnThread;
    };

    void findInvariant(const Instruction &instruction);
    void propagate();
    void schedule(Value *value);
    Shape shapeIn(Value *value, const BasicBlock *user) const;
    Shape derive(Instruction &instruction) const;
    Shape derive(PHINode &phi) const;
    void diverge(BasicBlock *branch);

    std::vector<Instruction *> order;
    DenseMap<const Value *, unsigned> positions;
    std::set<unsigned> pending;
    DenseMap<const Value *, Shape> shapes, likelyShapes;
    bool findsLikelyShapes = true;
    DenseMap<const Value *, Invariant> invariants;
    SetVector<BasicBlock *> divergentBranches;
    SmallPtrSet<const Loop *, 8> divergentLoops;
    SmallPtrSet<const BasicBlock *, 16> divergentJoins;
};

} // namespace microcuda::codegen
