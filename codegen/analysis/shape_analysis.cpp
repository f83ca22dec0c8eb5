#include "codegen/analysis/shape_analysis.h"

#include "codegen/analysis/meetings.h"
#include "codegen/analysis/shape_rules.h"
#include "codegen/kernel.h"

namespace microcuda::codegen {

ShapeAnalysis::ShapeAnalysis(const ControlFlow &flow, const BlockClass &blocks, GangSize gang)
    : flow(flow), gang(gang), regions(flow) {
    for (const Argument &argument : flow.function.args()) {
        Shape shape =
            Shape::uniform(gang.lanes, KnownBits(flow.function.getDataLayout().getTypeSizeInBits(argument.getType())));
        if (argument.getArgNo() == ThreadArgument) {
            shape.known.Zero.setLowBits(Log2_32(gang.lanesPerBlock()));
            shape.known.Zero.setBitsFrom(Log2_32_Ceil(mostThreads(blocks)));
            for (unsigned lane = 0; lane < gang.lanes; ++lane)
                shape.offsets[lane] = lane % gang.lanesPerBlock();
        } else if (argument.getArgNo() == BlockXArgument) {
            shape.known.Zero.setLowBits(Log2_32(gang.blocks));
            for (unsigned lane = 0; lane < gang.lanes; ++lane)
                shape.offsets[lane] = lane / gang.lanesPerBlock();
        }
        invariants[&argument] = {0, argument.getArgNo() == ThreadArgument || !shape.isUniform()};
        shapes[&argument] = std::move(shape);
    }
    for (BasicBlock *block : flow.blocks()) {
        for (Instruction &instruction : *block) {
            positions[&instruction] = order.size();
            order.push_back(&instruction);
            findInvariant(instruction);
        }
    }
    const auto settle = [&] {
        for_each(order, [&](Instruction *instruction) { schedule(instruction); });
        propagate();
    };
    likelyShapes = shapes;
    settle();
    std::swap(shapes, likelyShapes);
    findsLikelyShapes = false;
    do
        settle();
    while (regions.update(divergentBranches.getArrayRef()));
}

void ShapeAnalysis::findInvariant(const Instruction &instruction) {
    const bool isFixedLoad = instruction.hasMetadata(LLVMContext::MD_invariant_load);
    if (isa<PHINode>(instruction) || instruction.isTerminator() || (instruction.mayReadOrWriteMemory() && !isFixedLoad))
        return;
    constexpr unsigned dear = 1000;
    Invariant invariant = {effectiveOpcode(instruction) == Instruction::Freeze ? 0U : 1U, false};
    if (instruction.isIntDivRem() || instruction.getOpcode() == Instruction::FDiv)
        invariant.cost = dear;
    for (const Value *operand : instruction.operands()) {
        if (!isa<Constant>(operand) && !invariants.contains(operand))
            return;
        invariant.cost = std::min(invariant.cost + invariants.lookup(operand).cost, dear);
        invariant.dependsOnThread |= invariants.lookup(operand).dependsOnThread;
    }
    // A load is not carried out for idle lanes, so what they get depends on when it runs.
    if (!isFixedLoad || !invariant.dependsOnThread)
        invariants[&instruction] = invariant;
}

std::optional<unsigned> ShapeAnalysis::costToRecompute(const Value *value) const {
    const auto found = invariants.find(value);
    return found == invariants.end() ? std::nullopt : std::optional(found->second.cost);
}

Shape ShapeAnalysis::shapeOf(Value *value) const {
    auto *constant = dyn_cast<Constant>(value);
    return constant ? shapeOfConstant(constant, gang.lanes, flow.function.getDataLayout()) : shapes.lookup(value);
}

Shape ShapeAnalysis::likelyShapeOf(Value *value) const {
    return isa<Constant>(value) ? shapeOf(value) : likelyShapes.lookup(value);
}

bool ShapeAnalysis::isIrregular(Instruction &instruction) const {
    if (!accesses(instruction, ptx::GenericSpace))
        return false;
    const Shape shape = likelyShapeOf(*addressOperand(instruction));
    return shape.isVarying() || shape.index;
}

Shape ShapeAnalysis::savedShapeOf(Instruction *value) const {
    Shape shape = shapeOf(value);
    const bool sameEachTime = invariants.contains(value) && !shape.index;
    return regions.isSplit(value->getParent()) && !sameEachTime ? Shape::varying() : shape;
}

Shape ShapeAnalysis::shapeIn(Value *value, const BasicBlock *user) const {
    auto *definition = dyn_cast<Instruction>(value);
    const bool crosses = definition && regions.entryOf(definition->getParent()) != regions.entryOf(user);
    return crosses ? savedShapeOf(definition) : shapeOf(value);
}

void ShapeAnalysis::schedule(Value *value) { pending.insert(positions.lookup(value)); }

// Starts from the assumption that all is uniform, and gives up as little of that as it must. Only a phi remembers
// its earlier shape, which is enough to make this end.
void ShapeAnalysis::propagate() {
    for (auto next = pending.begin(); !pending.empty(); next = next == pending.end() ? pending.begin() : next) {
        const unsigned position = *next;
        pending.erase(next);
        Instruction *instruction = order[position];
        if (auto *branch = dyn_cast<BranchInst>(instruction); branch && branch->isConditional()) {
            if (!findsLikelyShapes && !shapeIn(branch->getCondition(), branch->getParent()).isUniform())
                diverge(branch->getParent());
        } else if (!instruction->getType()->isVoidTy()) {
            Shape shape = isa<PHINode>(instruction) ? derive(cast<PHINode>(*instruction)) : derive(*instruction);
            const auto [entry, isNew] = shapes.try_emplace(instruction, shape);
            if (isNew || entry->second != shape) {
                entry->second = std::move(shape);
                for_each(instruction->users(), [&](User *user) { schedule(user); });
            }
        }
        next = pending.upper_bound(position);
    }
}

Shape ShapeAnalysis::derive(Instruction &instruction) const {
    BasicBlock *block = instruction.getParent();
    if (regions.waitBefore(block) == &instruction && meetingKindOf(&instruction) == MeetingKind::Collective)
        return Shape::varying();
    SmallVector<Shape, 4> operands;
    for (Value *operand : instruction.operands())
        operands.push_back(shapeIn(operand, block));
    return findsLikelyShapes ? likelyShapeOfResult(instruction, operands, gang.lanes)
                             : shapeOfResult(instruction, operands, gang.lanes);
}

Shape ShapeAnalysis::derive(PHINode &phi) const {
    const BasicBlock *block = phi.getParent();
    if (regions.isEntry(block) && regions.isSplit(block))
        return Shape::varying();
    // Where lanes come by different ways or at different times, only a value that is always the same keeps its shape.
    if (divergentJoins.contains(block)) {
        const Value *only = phi.hasConstantValue();
        if (!only || !(isa<Constant>(only) || invariants.contains(only)) || shapes.lookup(only).index)
            return Shape::varying();
    }

    std::optional<Shape> shape;
    if (const auto earlier = shapes.find(&phi); earlier != shapes.end())
        shape = earlier->second;
    for (auto [value, source] : zip(phi.incoming_values(), phi.blocks())) {
        if (isa<Instruction>(value) && !shapes.contains(value))
            continue; // comes round a loop, and brings us back here once it has a shape
        shape = shape ? join(*shape, shapeIn(value, source)) : shapeIn(value, source);
    }
    // A counter would lose its known high bits one trip at a time. Only the low ones are worth that.
    if (flow.loops.isLoopHeader(block) && !shape->isVarying()) {
        const unsigned low = shape->knownLowBits();
        shape->known.Zero = shape->known.Zero.getLoBits(low);
        shape->known.One = shape->known.One.getLoBits(low);
    }
    return *shape;
}

void ShapeAnalysis::diverge(BasicBlock *branch) {
    if (!divergentBranches.insert(branch))
        return;
    const auto markJoin = [&](BasicBlock *join) {
        if (divergentJoins.insert(join).second)
            for_each(join->phis(), [&](PHINode &phi) { schedule(&phi); });
    };
    for (const Parting &parting : flow.partingsAt(branch, divergentLoops, [](const BasicBlock *) { return true; })) {
        for_each(parting.joins, markJoin);
        if (parting.loop)
            for_each(parting.ways, markJoin);
    }
}

} // namespace microcuda::codegen
