#include "codegen/analysis/regions.h"

#include "codegen/analysis/meetings.h"

namespace microcuda::codegen {
namespace {

std::optional<MeetingKind> meetingIn(const BasicBlock *block) { return meetingKindOf(&block->front()); }

// A collective whose members are the active lanes has nobody to wait for.
uint64_t collectiveBit(const BasicBlock *block) {
    if (meetingIn(block) != MeetingKind::Collective ||
        primitiveOf(block->front().getOperand(0)) == Primitive::ActiveMask)
        return 0;
    return 1ULL << static_cast<unsigned>(*primitiveOf(&block->front()));
}

// Visits each block from which one of `pending` can be reached, for as long as `visit` says that it is new.
void walkBack(SmallVector<const BasicBlock *> pending, function_ref<bool(const BasicBlock *)> visit) {
    while (!pending.empty())
        for (const BasicBlock *before : predecessors(pending.pop_back_val()))
            if (visit(before))
                pending.push_back(before);
}

} // namespace

Regions::Regions(const ControlFlow &flow) : flow(flow) {
    for (const BasicBlock *block : flow.blocks()) {
        if (meetingIn(block) && meetingIn(block) != MeetingKind::Collective)
            cuts.insert(block);
        const uint64_t bit = collectiveBit(block);
        const auto mark = [&](const BasicBlock *before) {
            uint64_t &ahead = collectivesAhead[before];
            return std::exchange(ahead, ahead | bit) != ahead;
        };
        if (mark(block))
            walkBack({block}, mark);
    }
    assignBlocks();
}

void Regions::assignBlocks() {
    SmallPtrSet<const BasicBlock *, 8> cutLoops; // by header
    for (const BasicBlock *cut : cuts)
        for (const Loop *loop = flow.loops.getLoopFor(cut); loop; loop = loop->getParentLoop())
            cutLoops.insert(loop->getHeader());

    owners.clear();
    starts.clear();
    for (BasicBlock *block : flow.blocks()) {
        SmallPtrSet<BasicBlock *, 2> sources;
        for (const BasicBlock *before : predecessors(block))
            if (flow.position(before) < flow.position(block))
                sources.insert(entryOf(before));
        const bool isStart = sources.size() != 1 || cuts.contains(block) || cutLoops.contains(block);
        owners[block] = isStart ? block : *sources.begin();
        if (isStart)
            starts.push_back(block);
    }
    walkBack({starts.begin(), starts.end()}, [&](const BasicBlock *block) { return beforeEntry.insert(block).second; });
}

// A collective can run on the spot, with the lanes at hand, unless lanes that went another way can reach one of the
// same kind: since sm_70 those would complete it (PTX ISA, "shfl.sync").
bool Regions::missesPartners(const Parting &parting) const {
    return any_of(parting.apart, [&](const BasicBlock *block) {
        const uint64_t bit = collectiveBit(block);
        return bit != 0 && any_of(parting.ways, [&](const BasicBlock *way) {
                   return (collectivesAhead.lookup(way) & bit) != 0 && !flow.dominators.dominates(way, block);
               });
    });
}

// Lanes that parted stay apart until they reach a barrier, and beyond it unless it is the only one they can reach.
void Regions::splitFrom(BasicBlock *branch) {
    SmallPtrSet<const BasicBlock *, 32> reached;
    SmallVector<const BasicBlock *> pending(successors(branch));
    SmallVector<const BasicBlock *> barriers;
    bool rejoins = true;
    while (!pending.empty()) {
        const BasicBlock *block = pending.pop_back_val();
        if (rejoins && meetingIn(block) == MeetingKind::Barrier) {
            if (!is_contained(barriers, block))
                barriers.push_back(block);
            rejoins = barriers.size() == 1;
            if (!rejoins)
                append_range(pending, barriers);
        } else if (reached.insert(block).second) {
            append_range(pending, successors(block));
        }
    }
    for (const BasicBlock *block : reached) {
        split.insert(block);
        lanesLost |= succ_empty(block);
        if (meetingIn(block))
            cuts.insert(block);
    }
}

bool Regions::update(ArrayRef<BasicBlock *> divergentBranches) {
    const size_t splitBefore = split.size();
    const auto splitAt = [&](BasicBlock *branch) {
        if (splitters.insert(branch).second)
            splitFrom(branch);
    };
    const auto exitsOnTheSide = [&](const BasicBlock *block) {
        return beforeEntry.contains(block) &&
               any_of(successors(block), [&](const BasicBlock *next) { return !leadsToEntry(next); });
    };

    SmallPtrSet<const Loop *, 8> loops, loopsThatMatter;
    for (BasicBlock *branch : divergentBranches) {
        for (const Parting &parting : flow.partingsAt(branch, loops, [](const BasicBlock *) { return true; })) {
            lanesLost |= exitsOnTheSide(branch) || any_of(parting.apart, exitsOnTheSide);
            if (missesPartners(parting))
                splitAt(branch);
        }
        // Lanes that can run on and exit without meeting any others are no reason to split.
        const auto matters = [&](const BasicBlock *block) {
            return leadsToEntry(block) || collectivesAhead.lookup(block) != 0;
        };
        for (const Parting &parting : flow.partingsAt(branch, loopsThatMatter, matters))
            if (any_of(parting.apart, [&](const BasicBlock *block) { return isEntry(block); }))
                splitAt(branch);
    }
    if (split.size() == splitBefore)
        return false;
    assignBlocks();
    return true;
}

CallInst *Regions::waitBefore(BasicBlock *block) const {
    return cuts.contains(block) ? cast<CallInst>(&block->front()) : nullptr;
}

bool Regions::needScheduler() const {
    return !split.empty() || any_of(cuts, [](const BasicBlock *cut) {
        const Instruction &call = cut->front();
        if (primitiveOf(&call) != Primitive::BarrierSync && primitiveOf(&call) != Primitive::BarrierCount)
            return true;
        const auto *threads = dyn_cast<ConstantInt>(call.getOperand(1));
        return !threads || !threads->isZero();
    });
}

} // namespace microcuda::codegen
