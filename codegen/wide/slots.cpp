#include "codegen/wide/slots.h"

namespace microcuda::codegen {
namespace {

// A store and a load cost about as much as this many operations.
constexpr unsigned maxRecomputedCost = 3;

Align alignmentOf(const DataLayout &layout, Type *part) {
    return std::min(Align(layout.getTypeAllocSize(part)), Lanes::vectorAlignment);
}

} // namespace

Slots::Slots(const ShapeAnalysis &analysis, Lanes &lanes) : analysis(analysis), lanes(lanes) {
    const Regions &regions = analysis.regions;
    SmallVector<std::pair<Instruction *, Type *>> parts;
    for (BasicBlock *block : analysis.flow.blocks()) {
        for (Instruction &value : *block) {
            const bool crosses = any_of(value.uses(), [&](const Use &use) {
                const auto *phi = dyn_cast<PHINode>(use.getUser());
                const BasicBlock *user =
                    phi ? phi->getIncomingBlock(use) : cast<Instruction>(use.getUser())->getParent();
                return regions.entryOf(user) != regions.entryOf(block);
            });
            if ((crosses && !isRecomputed(&value)) || (isa<PHINode>(value) && regions.isEntry(block))) {
                const Wide saved = emptyValue(&value);
                for (Type *part : lanes.partTypes(saved.shape, saved.type))
                    parts.emplace_back(&value, part);
            }
        }
    }
    // Vectors go first, and scalars pack behind them. A value's vector is its last part.
    const DataLayout &layout = lanes.function.getDataLayout();
    for (const bool vectors : {true, false}) {
        for (auto [value, part] : reverse(parts)) {
            if (part->isVectorTy() != vectors)
                continue;
            size = alignTo(size, alignmentOf(layout, part));
            offsets[value].insert(offsets[value].begin(), size);
            size += layout.getTypeAllocSize(part);
        }
    }
    size = alignTo(size, Lanes::vectorAlignment);
}

bool Slots::isRecomputed(const Instruction *value) const {
    const std::optional<unsigned> cost = analysis.costToRecompute(value);
    return cost && *cost <= maxRecomputedCost;
}

Wide Slots::emptyValue(Instruction *value) const {
    return {analysis.savedShapeOf(value), withoutPointers(value->getType(), value->getDataLayout())};
}

void Slots::save(Value *state, Instruction *value, const Wide &wide, Value *mask) {
    const Wide saved = lanes.convert(wide, analysis.savedShapeOf(value));
    for (auto [part, offset] : zip(saved.parts, offsets.at(value))) {
        Value *slot = offsetBy(lanes, state, offset);
        const Align alignment = alignmentOf(value->getDataLayout(), part->getType());
        Value *merged = part;
        if (saved.shape.isVarying() && !Lanes::isFull(mask))
            merged = lanes.blend(mask, part, lanes.loadForBlending(part->getType(), slot, alignment));
        lanes.CreateAlignedStore(merged, slot, alignment);
    }
}

Wide Slots::load(Value *state, Instruction *value) {
    Wide saved = emptyValue(value);
    for (auto [part, offset] : zip(lanes.partTypes(saved.shape, saved.type), offsets.at(value)))
        saved.parts.push_back(
            lanes.CreateAlignedLoad(part, offsetBy(lanes, state, offset), alignmentOf(value->getDataLayout(), part)));
    return saved;
}

} // namespace microcuda::codegen
