// Lanes perform their atomic operations in lane order. In a window those need not be atomic at all, since one host
// thread runs the whole block.
#include "codegen/wide/memory.h"

#include <llvm/Transforms/Utils/LowerAtomic.h>

namespace microcuda::codegen {
namespace {

Value *update(Lanes &lanes, AtomicRMWInst &atomic, const Address &address, Value *number, Value *operand) {
    Value *pointer = address.pointer(lanes, number);
    if (!address.window)
        return lanes.CreateAtomicRMW(atomic.getOperation(), pointer, operand, atomic.getAlign(), atomic.getOrdering());
    Value *old = lanes.CreateLoad(operand->getType(), pointer);
    lanes.CreateStore(buildAtomicRMWValue(atomic.getOperation(), lanes, old, operand), pointer);
    return old;
}

Value *compareAndSwap(Lanes &lanes, AtomicCmpXchgInst &atomic, const Address &address, ArrayRef<Value *> values) {
    Value *pointer = address.pointer(lanes, values[0]);
    if (!address.window)
        return lanes.CreateAtomicCmpXchg(pointer, values[1], values[2], atomic.getAlign(), atomic.getSuccessOrdering(),
                                         atomic.getFailureOrdering());
    const auto [old, matched] = buildCmpXchgValue(lanes, pointer, values[1], values[2], atomic.getAlign());
    Value *result = PoisonValue::get(StructType::get(old->getType(), matched->getType()));
    return lanes.CreateInsertValue(lanes.CreateInsertValue(result, old, 0), matched, 1);
}

// Lanes with one address combine their operands and make one access. A prefix scan tells each what it would have seen.
Value *updateTogether(Lanes &lanes, AtomicRMWInst &atomic, const Address &address, const Wide &operand, Value *mask) {
    Value *identity = lanes.splat(lanes.getInt(*identityOf(atomic)));
    const auto combine = [&](Value *left, Value *right) {
        return buildAtomicRMWValue(atomic.getOperation(), lanes, left, right);
    };
    const auto shifted = [&](Value *vector, int distance) {
        const int first = static_cast<int>(lanes.count) - distance;
        return lanes.CreateShuffleVector(identity, vector, to_vector(seq<int>(first, first + lanes.count)));
    };
    Value *prefixes = lanes.blend(mask, lanes.vectorOf(operand), identity);
    for (unsigned distance = 1; distance < lanes.count; distance *= 2)
        prefixes = combine(prefixes, shifted(prefixes, distance));
    Value *total = lanes.CreateExtractElement(prefixes, lanes.count - 1);
    Value *old = lanes.splat(update(lanes, atomic, address, address.value.parts[0], total));
    return combine(old, shifted(prefixes, 1));
}

} // namespace

Wide widenAtomic(Lanes &lanes, Instruction &atomic, const Address &address, ArrayRef<Wide> operands, Value *mask) {
    auto *modify = dyn_cast<AtomicRMWInst>(&atomic);
    if (modify && address.value.shape.isUniform() && identityOf(*modify))
        return lanes.varying(updateTogether(lanes, *modify, address, operands[0], mask));

    SmallVector<Wide, 3> all = {address.value};
    append_range(all, operands);
    const auto perform = [&](Value *, ArrayRef<Value *> values) {
        return modify ? update(lanes, *modify, address, values[0], values[1])
                      : compareAndSwap(lanes, cast<AtomicCmpXchgInst>(atomic), address, values);
    };
    if (!atomic.use_empty())
        return lanes.varying(
            lanes.mapLanes(mask, all, withoutPointers(atomic.getType(), atomic.getDataLayout()), perform));
    lanes.forEachLane(mask, all, perform);
    return {};
}

} // namespace microcuda::codegen
