#include "codegen/wide/instructions.h"

#include "codegen/analysis/meetings.h"
#include "codegen/checks.h"
#include "codegen/wide/checks.h"
#include "codegen/wide/collectives.h"
#include "codegen/wide/memory.h"
#include "codegen/wide/operations.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/IntrinsicInst.h>

namespace microcuda::codegen {
namespace {

constexpr unsigned maxRecordFields = 8;
constexpr unsigned recordSearchDistance = 64; // in instructions

bool isWeakAccess(const Instruction &instruction) {
    return isa<LoadInst, StoreInst>(instruction) && !instruction.isAtomic() && !instruction.isVolatile();
}

Displaced displaced(Instruction &access) { return splitDisplacement(*addressOperand(access)); }

} // namespace

Wide InstructionWidener::valueOf(Value *value) {
    const DataLayout &layout = lanes.function.getDataLayout();
    if (const auto known = values.find(value); known != values.end())
        return known->second;
    if (auto *instruction = dyn_cast<Instruction>(value))
        return slots.has(instruction) ? slots.load(gang.state, instruction) : widen(*instruction, lanes.allLanes());

    Type *type = withoutPointers(value->getType(), layout);
    Value *scalar = value;
    if (auto *argument = dyn_cast<Argument>(value))
        scalar = gang.arguments[argument->getArgNo()];
    else if (isa<UndefValue>(value))
        scalar = Constant::getNullValue(type);
    return {analysis.shapeOf(value), type, {lanes.CreateBitOrPointerCast(scalar, type)}};
}

SmallVector<Wide, 4> InstructionWidener::operandsOf(Instruction &instruction) {
    return map_to_vector<4>(instruction.operands(), [&](Value *operand) { return valueOf(operand); });
}

void InstructionWidener::define(Instruction *value, const Wide &wide, Value *mask) {
    if (value->use_empty())
        return;
    Wide &defined = values[value] = wide;
    defined.shape = analysis.shapeOf(value);
    // Outside a split region, lanes that are not here hold no earlier value that is still wanted.
    if (slots.has(value))
        slots.save(gang.state, value, defined, analysis.regions.isSplit(value->getParent()) ? mask : lanes.allLanes());
}

void InstructionWidener::widen(BasicBlock &block, Value *mask) {
    SmallVector<Instruction *, 4> record; // being gathered: loads go at the first, stores at the last
    for (Instruction &instruction : make_range(block.getFirstNonPHIIt(), block.getTerminator()->getIterator())) {
        if (isa<LoadInst, StoreInst>(instruction) && analysis.shapeOf(&instruction).isVarying()) {
            if (values.contains(&instruction))
                continue;
            const bool isNew = !is_contained(record, &instruction);
            if (isNew)
                record = recordAround(instruction);
            const auto isLater = [&](Instruction *field) { return instruction.comesBefore(field); };
            if (isa<LoadInst>(instruction) ? isNew : none_of(record, isLater))
                widenRecord(record, mask);
        } else {
            define(&instruction, widen(instruction, mask), mask);
        }
    }
}

Wide InstructionWidener::widen(Instruction &instruction, Value *mask) {
    const Shape shape = analysis.shapeOf(&instruction);
    if (auto *load = dyn_cast<LoadInst>(&instruction))
        return widenUniformLoad(lanes, *load, addressOf(*load), shape, mask);
    if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) {
        const Address address = addressOf(instruction);
        return widenAtomic(lanes, instruction, address, ArrayRef(operandsOf(instruction)).drop_front(), mask);
    }
    if (isPrefetch(instruction)) {
        if (lanes.count == 1 && !analysis.flow.loops.getLoopFor(instruction.getParent()))
            return {}; // threads that run one by one make a stream that the CPU follows
        Value *address = instruction.getOperand(0);
        widenPrefetch(lanes, {valueOf(address), 0, nullptr, analysis.likelyShapeOf(address)});
        return {};
    }
    if (auto *fence = dyn_cast<FenceInst>(&instruction)) {
        lanes.CreateFence(fence->getOrdering(), fence->getSyncScopeID());
        return {};
    }
    if (isCheckNote(&instruction))
        return widenCheckNote(lanes, operandsOf(instruction), shape, gang.arguments[ThreadArgument], mask);
    if (auto *call = dyn_cast<CallInst>(&instruction); call && !isa<IntrinsicInst>(call))
        return primitiveOf(call) ? widenPrimitive(*call, mask)
                                 : widenCall(lanes, *call, operandsOf(*call), shape, mask);
    return widenOperation(lanes, instruction, operandsOf(instruction), shape, mask);
}

Wide InstructionWidener::widenPrimitive(CallInst &call, Value *mask) {
    const SmallVector<Wide, 4> operands = operandsOf(call);
    if (analysis.regions.waitBefore(call.getParent()) == &call)
        return call.use_empty() ? Wide() : waiting.resume(call, operands, mask);
    if (meetingKindOf(&call))
        return widenCollective(lanes, call, operands, analysis.shapeOf(&call), mask, mask);
    if (primitiveOf(&call) == Primitive::WarpPermute)
        return permute(lanes, operands[0], operands[1], analysis.shapeOf(&call), mask);
    if (primitiveOf(&call) == Primitive::WarpProduct)
        return widenMatrixProduct(lanes, call, operands);
    if (primitiveOf(&call) == Primitive::ImageCall)
        return widenImageCall(lanes, call, operands, mask);
    return lanes.uniform(mask); // ActiveMask: the scalar stages have replaced the rest
}

Address InstructionWidener::addressOf(Instruction &access) {
    const auto [value, bytes] = displaced(access);
    const unsigned space = addressOperand(access)->get()->getType()->getPointerAddressSpace();
    Value *window = gang.arguments[space == ptx::SharedSpace ? SharedArgument : LocalArgument];
    return {valueOf(value), bytes, space == ptx::GenericSpace ? nullptr : window, analysis.likelyShapeOf(value)};
}

// `first` and the later accesses that adjoin it in memory, as those of a PTX vector or a structure do, and that nothing
// in between keeps from happening together. They come in the order of their addresses.
SmallVector<Instruction *, 4> InstructionWidener::recordAround(Instruction &first) {
    const int64_t size = sizeOf(first);
    if (!isWeakAccess(first) || size > 8)
        return {&first};
    // Lanes whose records would overlap are better served field by field.
    const Shape shape = analysis.likelyShapeOf(*addressOperand(first));
    const int64_t room = shape.isVarying() || shape.index ? maxRecordBytes : std::abs(shape.offsets[1]);
    const size_t most = std::min<int64_t>(maxRecordFields, room / size);

    const Displaced start = displaced(first);
    SmallMapVector<int64_t, Instruction *, maxRecordFields> nearby; // by displacement
    nearby[start.bytes] = &first;
    Instruction *next = first.getNextNode();
    for (unsigned seen = 0; next && seen < recordSearchDistance; next = next->getNextNode(), ++seen) {
        const bool isAlike = next->getOpcode() == first.getOpcode() && isWeakAccess(*next) && !values.contains(next) &&
                             getLoadStoreAddressSpace(next) == getLoadStoreAddressSpace(&first) &&
                             sizeOf(*next) == size && displaced(*next).value == start.value;
        if (isAlike && nearby.try_emplace(displaced(*next).bytes, next).second)
            continue;
        if (!isPrefetch(*next) && (isa<LoadInst>(first) ? next->mayWriteToMemory() : next->mayReadOrWriteMemory()))
            break;
    }

    for (;; nearby.pop_back()) {
        SmallVector<Instruction *, 4> record = {&first};
        for (int64_t at = start.bytes - size; record.size() < most && nearby.contains(at); at -= size)
            record.insert(record.begin(), nearby[at]);
        for (int64_t at = start.bytes + size; record.size() < most && nearby.contains(at); at += size)
            record.push_back(nearby[at]);
        if (isa<LoadInst>(first) || record.size() == nearby.size()) // no store passes another
            return record;
    }
}

void InstructionWidener::widenRecord(ArrayRef<Instruction *> record, Value *mask) {
    const Address address = addressOf(*record[0]);
    if (auto *store = dyn_cast<StoreInst>(record[0])) {
        const auto fields = map_to_vector<4>(record, [&](Instruction *field) { return valueOf(field->getOperand(0)); });
        widenStore(lanes, *store, fields, address, mask);
        return;
    }
    const auto types = map_to_vector(
        record, [](Instruction *load) { return withoutPointers(load->getType(), load->getDataLayout()); });
    for (auto [load, value] : zip(record, widenLoad(lanes, cast<LoadInst>(*record[0]), types, address, mask)))
        define(load, value, mask);
}

} // namespace microcuda::codegen
