// Turns a region's control flow into masks.
//
// The blocks are emitted along the dominator tree, each as `if (any lane is here) { the block; those it dominates }`,
// so a definition still dominates its uses and code that no lane needs is skipped. A block with one predecessor
// nests in the edge that leads to it, which leaves a uniform branch an ordinary if-else. A block with several is a
// join: the edges add their lanes to its mask and their values to its phis, both variables that mem2reg promotes
// later, and it follows once all its predecessors have been emitted. A loop goes round while any lane does.
#include "codegen/wide/linearise.h"

#include "codegen/wide/instructions.h"

namespace microcuda::codegen {
namespace {

class Lineariser {
public:
    Lineariser(const ShapeAnalysis &analysis, Lanes &lanes, Slots &slots, const Gang &gang, Waiting &waiting,
               BasicBlock *entry)
        : analysis(analysis), flow(analysis.flow), regions(analysis.regions), lanes(lanes), slots(slots), gang(gang),
          waiting(waiting), entry(entry), widener(analysis, lanes, slots, gang, waiting) {}

    void run(Value *mask) {
        SmallVector<BasicBlock *> departures;
        for (BasicBlock *block : flow.blocks().drop_front(flow.position(entry))) {
            if (regions.entryOf(block) != entry)
                continue;
            if (block != entry && !isNested(block))
                joinsAfter[scopeOf(block)].push_back(block);
            for (BasicBlock *next : successors(block))
                if (regions.isEntry(next) && !is_contained(departures, next))
                    departures.push_back(next);
        }
        emitScope(departures, mask, [&] { emitBlock(entry, mask); });
    }

private:
    struct Join {
        AllocaInst *mask = nullptr;
        Value *scopeMask = nullptr; // the lanes that could possibly come
        bool edgesHaveScopeMask = true;
        unsigned edges = 0;
    };
    using Scope = PointerUnion<BasicBlock *, Loop *>;

    // A loop whose header starts a region is gone round by way of the entry point, not here.
    Loop *loopOf(const BasicBlock *block) const {
        Loop *loop = flow.loops.getLoopFor(block);
        return loop && !regions.isEntry(loop->getHeader()) ? loop : nullptr;
    }

    bool isNested(BasicBlock *block) const {
        if (Loop *loop = loopOf(block); loop && loop->getHeader() == block)
            return true;
        const BasicBlock *source = block->getSinglePredecessor();
        return source && !regions.isEntry(block) && loopOf(source) == loopOf(block);
    }

    // What a join is emitted after: its dominator, or the outermost loop that holds that but not the join.
    Scope scopeOf(BasicBlock *join) const {
        BasicBlock *dominator = flow.dominators.getNode(join)->getIDom()->getBlock();
        Scope scope = dominator;
        for (Loop *loop = loopOf(dominator); loop && !loop->contains(join) && !regions.isEntry(loop->getHeader());
             loop = loop->getParentLoop())
            scope = loop;
        return scope;
    }

    // Emits `head` and then the joins that its lanes can reach.
    void emitScope(ArrayRef<BasicBlock *> blocks, Value *mask, function_ref<void()> head) {
        for (BasicBlock *block : blocks) {
            joins[block] = {createVariable(lanes.function, lanes.maskType()), mask};
            lanes.CreateStore(lanes.noLanes(), joins[block].mask);
            createPhiVariables(block);
        }
        const unsigned straysBefore = strays;
        head();
        for (BasicBlock *block : blocks) {
            const Join join = joins[block];
            strays -= join.edges;
            const auto emit = [&](Value *arrived) {
                regions.isEntry(block) ? depart(block, arrived) : emitBlock(block, arrived);
            };
            if (strays == straysBefore) {
                emit(mask);
                continue;
            }
            Value *arrived = lanes.CreateLoad(lanes.maskType(), join.mask);
            lanes.ifThen(lanes.CreateIsNotNull(arrived), [&] { emit(join.edgesHaveScopeMask ? mask : arrived); });
        }
    }

    void createPhiVariables(BasicBlock *block) {
        for (PHINode &phi : block->phis()) {
            auto &variables = phiVariables[&phi];
            for (Type *part :
                 lanes.partTypes(analysis.shapeOf(&phi), withoutPointers(phi.getType(), phi.getDataLayout()))) {
                variables.push_back(createVariable(lanes.function, part));
                // This keeps the value of an earlier trip from looking live.
                lanes.CreateStore(part->isVectorTy() ? UndefValue::get(part) : Constant::getNullValue(part),
                                  variables.back());
            }
        }
    }

    Wide phiValue(PHINode &phi) {
        Wide value = {analysis.shapeOf(&phi), withoutPointers(phi.getType(), phi.getDataLayout())};
        for (AllocaInst *variable : phiVariables.at(&phi))
            value.parts.push_back(lanes.CreateLoad(variable->getAllocatedType(), variable));
        return value;
    }

    // Lanes outside `mask` keep what they have.
    void assignPhis(BasicBlock *from, BasicBlock *to, Value *mask) {
        for (PHINode &phi : to->phis()) {
            const Wide value =
                lanes.convert(widener.valueOf(phi.getIncomingValueForBlock(from)), analysis.shapeOf(&phi));
            for (auto [part, variable] : zip(value.parts, phiVariables.at(&phi))) {
                const bool blends = value.shape.isVarying() && !Lanes::isFull(mask);
                lanes.CreateStore(blends ? lanes.blend(mask, part, lanes.CreateLoad(part->getType(), variable)) : part,
                                  variable);
            }
        }
    }

    void emitBlock(BasicBlock *block, Value *mask) {
        if (block != entry)
            for (PHINode &phi : block->phis())
                widener.define(&phi, phiValue(phi), mask);
        widener.widen(*block, mask);
        emitScope(joinsAfter.lookup(block), mask, [&] { emitBranch(block, mask); });
    }

    void emitBranch(BasicBlock *block, Value *mask) {
        auto *branch = dyn_cast<BranchInst>(block->getTerminator());
        if (!branch) {
            ++strays;
            return;
        }
        if (branch->isUnconditional())
            return emitEdge(block, branch->getSuccessor(0), mask);

        // The edge that goes round a loop does not come back, and one that only hands over values is best first.
        const auto goesLast = [&](BasicBlock *next) { return isNested(next); };
        const unsigned first = goesLast(branch->getSuccessor(0)) && !goesLast(branch->getSuccessor(1)) ? 1 : 0;
        const Wide condition = widener.valueOf(branch->getCondition());
        if (condition.shape.isUniform()) {
            lanes.ifThen(
                first == 0 ? condition.parts[0] : lanes.CreateNot(condition.parts[0]),
                [&] { emitEdge(block, branch->getSuccessor(first), mask); },
                [&] { emitEdge(block, branch->getSuccessor(1 - first), mask); });
            return;
        }
        Value *yes = lanes.intersect(mask, lanes.maskOf(condition));
        const std::array<Value *, 2> taken = {yes, lanes.CreateXor(mask, yes)};
        for (const unsigned way : {first, 1 - first})
            lanes.ifThen(lanes.CreateIsNotNull(taken[way]),
                         [&] { emitEdge(block, branch->getSuccessor(way), taken[way]); });
    }

    void emitEdge(BasicBlock *from, BasicBlock *to, Value *mask) {
        if (Loop *loop = loopOf(to); loop && loop->getHeader() == to)
            return loop->contains(from) ? goRound(*loop, mask) : emitLoop(*loop, mask);
        if (isNested(to)) {
            createPhiVariables(to);
            assignPhis(from, to, lanes.allLanes());
            return emitBlock(to, mask);
        }

        Join &join = joins[to];
        const bool leavesLoop = loopOf(from) && !loopOf(from)->contains(to);
        const bool isAlone = mask == join.scopeMask || (join.edges == 0 && !leavesLoop);
        assignPhis(from, to, isAlone ? lanes.allLanes() : mask);
        if (CallInst *call = regions.waitBefore(to))
            waiting.offer(*call, widener.operandsOf(*call), mask);
        lanes.CreateStore(lanes.CreateOr(lanes.CreateLoad(lanes.maskType(), join.mask), mask), join.mask);
        join.edgesHaveScopeMask &= mask == join.scopeMask;
        ++join.edges;
        ++strays;
    }

    void emitLoop(Loop &loop, Value *mask) {
        emitScope(joinsAfter.lookup(&loop), mask, [&] {
            BasicBlock *header = loop.getHeader();
            const Trip trip = trips[&loop] = {lanes.newBlock("loop"), createVariable(lanes.function, lanes.maskType())};
            createPhiVariables(header);
            assignPhis(loop.getLoopPreheader(), header, lanes.allLanes());
            lanes.CreateStore(mask, trip.mask);
            lanes.CreateBr(trip.head);
            lanes.SetInsertPoint(trip.head);
            emitBlock(header, analysis.isDivergent(&loop) ? lanes.CreateLoad(lanes.maskType(), trip.mask) : mask);
        });
    }

    // The latch is the loop's last block. Lanes that have left took their values with them, so none is blended.
    void goRound(Loop &loop, Value *mask) {
        assignPhis(loop.getLoopLatch(), loop.getHeader(), lanes.allLanes());
        lanes.CreateStore(mask, trips[&loop].mask);
        lanes.CreateBr(trips[&loop].head);
        lanes.SetInsertPoint(lanes.newBlock("unreached"));
    }

    void depart(BasicBlock *next, Value *mask) {
        for (PHINode &phi : next->phis())
            slots.save(gang.state, &phi, phiValue(phi), regions.isSplit(next) ? mask : lanes.allLanes());
        waiting.depart(next, mask);
        ++strays;
    }

    struct Trip {
        BasicBlock *head;
        AllocaInst *mask;
    };

    const ShapeAnalysis &analysis;
    const ControlFlow &flow;
    const Regions &regions;
    Lanes &lanes;
    Slots &slots;
    const Gang &gang;
    Waiting &waiting;
    BasicBlock *entry;
    InstructionWidener widener;
    DenseMap<Scope, SmallVector<BasicBlock *, 2>> joinsAfter;
    DenseMap<const BasicBlock *, Join> joins;
    DenseMap<const Loop *, Trip> trips;
    DenseMap<const PHINode *, SmallVector<AllocaInst *, 2>> phiVariables;
    // The edges and exits emitted so far whose lanes have not been picked up again. If a scope leaves none but those
    // to one join, all its lanes arrive there, and a mask that was known to be full still is.
    unsigned strays = 0;
};

} // namespace

void emitRegion(const ShapeAnalysis &analysis, Lanes &lanes, Slots &slots, const Gang &gang, Waiting &waiting,
                BasicBlock *entry, Value *mask) {
    Lineariser(analysis, lanes, slots, gang, waiting, entry).run(mask);
}

} // namespace microcuda::codegen
