// Cuts the kernel into regions: pieces with one entry that a warp runs through without waiting for anyone.
//
// A region starts at each barrier and yield, at each collective whose lanes may not all be at hand, and wherever
// paths from different regions join. Usually a warp goes from one to the next as a whole. A region is `split` if
// its lanes may come in separate groups, which the driver's scheduler then keeps track of.
#pragma once

#include "codegen/analysis/control_flow.h"

namespace microcuda::codegen {

class Regions {
public:
    explicit Regions(const ControlFlow &flow);

    // Takes account of the branches at which lanes may disagree. Returns whether that changed the regions.
    bool update(ArrayRef<BasicBlock *> divergentBranches);

    // A region is named by its entry. They are listed in block order.
    ArrayRef<BasicBlock *> entries() const { return starts; }
    BasicBlock *entryOf(const BasicBlock *block) const { return owners.lookup(block); }
    bool isEntry(const BasicBlock *block) const { return entryOf(block) == block; }
    bool isSplit(const BasicBlock *block) const { return split.contains(entryOf(block)); }

    // The call that lanes wait at before they enter the block, if any.
    CallInst *waitBefore(BasicBlock *block) const;

    // Whether some lanes of a warp may exit while others go on to another region.
    bool losesLanes() const { return lanesLost; }

    // Whether a wait can be anything but all the block's remaining threads at a barrier.
    bool needScheduler() const;

private:
    void assignBlocks();
    bool leadsToEntry(const BasicBlock *block) const { return isEntry(block) || beforeEntry.contains(block); }
    bool missesPartners(const Parting &parting) const;
    void splitFrom(BasicBlock *branch);

    const ControlFlow &flow;
    SmallPtrSet<const BasicBlock *, 16> cuts;
    SmallPtrSet<const BasicBlock *, 16> split;               // any block that lanes may reach in separate groups
    SmallPtrSet<const BasicBlock *, 16> beforeEntry;         // the blocks from which another region can be reached
    SmallPtrSet<const BasicBlock *, 16> splitters;           // the branches that `split` takes account of
    DenseMap<const BasicBlock *, uint64_t> collectivesAhead; // a bit for each Primitive that can be reached
    DenseMap<const BasicBlock *, BasicBlock *> owners;
    std::vector<BasicBlock *> starts;
    bool lanesLost = false;
};

} // namespace microcuda::codegen
