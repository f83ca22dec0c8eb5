#include "codegen/wide/streaming.h"

#include "codegen/analysis/control_flow.h"
#include "codegen/kernel.h"

#include <llvm/IR/IntrinsicInst.h>

namespace microcuda::codegen {
namespace {

constexpr uint64_t largeOutputBytes = 32 << 20;

// What each thread stores; or 0 if it updates memory in place, or its stores might be ordered with anything.
uint64_t outputBytes(Function &thread) {
    SmallPtrSet<Value *, 16> read, written;
    uint64_t bytes = 0;
    for (Instruction &instruction : instructions(thread)) {
        if (instruction.isAtomic() || (isa<CallInst>(instruction) && !isa<IntrinsicInst>(instruction)))
            return 0;
        if (!accesses(instruction, ptx::GenericSpace))
            continue;
        (isa<LoadInst>(instruction) ? read : written).insert(splitDisplacement(*addressOperand(instruction)).value);
        if (isa<StoreInst>(instruction))
            bytes += sizeOf(instruction);
    }
    return any_of(written, [&](Value *base) { return read.contains(base); }) ? 0 : bytes;
}

} // namespace

void decideOnBypass(Lanes &lanes, Function &thread, Value *threads) {
    if (const uint64_t bytes = isStreaming(thread) && !lanes.savesCode ? outputBytes(thread) : 0)
        lanes.bypassesCaches = lanes.CreateICmpUGE(threads, lanes.getInt64(largeOutputBytes / bytes));
}

void storeOutput(Lanes &lanes, Value *vector, Value *pointer, Align alignment) {
    const auto plainly = [&] { lanes.CreateAlignedStore(vector, pointer, alignment); };
    if (!lanes.bypassesCaches || vector->getType()->getPrimitiveSizeInBits() % (8 * lineBytes) != 0)
        return plainly();
    const auto roundCaches = [&] {
        MDNode *hint = MDNode::get(lanes.getContext(), ConstantAsMetadata::get(lanes.getInt32(1)));
        lanes.CreateAlignedStore(vector, pointer, Align(lineBytes))->setMetadata(LLVMContext::MD_nontemporal, hint);
    };
    Value *fillsLines =
        lanes.CreateIsNull(lanes.CreateAnd(lanes.CreatePtrToInt(pointer, lanes.getInt64Ty()), lineBytes - 1));
    lanes.ifThen(lanes.CreateAnd(fillsLines, lanes.bypassesCaches), roundCaches, plainly);
}

void finishBypass(Lanes &lanes) {
    if (lanes.bypassesCaches)
        lanes.ifThen(lanes.bypassesCaches, [&] { lanes.CreateFence(AtomicOrdering::SequentiallyConsistent); });
}

} // namespace microcuda::codegen
