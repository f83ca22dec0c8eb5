#include "codegen/wide/checks.h"

#include "codegen/check/catalogue.h"
#include "codegen/checks.h"

#include <llvm/Support/xxhash.h>

namespace microcuda::codegen {
namespace {

using check::Operands;
using check::Pattern;

bool hasPattern(const Shape &shape) {
    return !shape.isVarying() && !shape.index &&
           all_of(shape.offsets, [](int64_t offset) { return isInt<30>(offset); });
}

Pattern patternOf(const Shape &shape) {
    Pattern pattern;
    if (shape.isVarying())
        return pattern;
    copy(shape.offsets, pattern.offsets.begin());
    const auto [lowest, highest] = std::ranges::minmax(pattern.offsets);
    pattern.lowest = lowest;
    pattern.highest = highest;
    for (const int32_t offset : pattern.offsets)
        pattern.bits |= offset;
    Shape plain = shape;
    plain.wraps.clear();
    pattern.stride = static_cast<int32_t>(plain.stride().value_or(Pattern::noStride));
    pattern.groupBits = Log2_32(shape.group);
    return pattern;
}

class NoteWidener {
public:
    NoteWidener(Lanes &lanes, Value *mask) : lanes(lanes), mask(mask), operands(lanes.scratch(1)) {
        static_assert(sizeof(Operands) <= Lanes::scratchBytes);
    }

    Value *call(Value *site, const Wide &value, const Wide &qualifier, Value *firstThread) {
        qualifiersVary = !qualifier.shape.isUniform();
        if (qualifiersVary)
            storeRow(qualifier, offsetof(Operands, qualifiers));
        else
            store(qualifier.parts[0], offsetof(Operands, qualifiers));
        Value *pattern = storeValue(value);

        Module &module = *lanes.function.getParent();
        Value *sites = offsetBy(lanes, module.getNamedGlobal(checkCatalogueName), sizeof(check::Catalogue));
        Value *record = lanes.CreateGEP(ArrayType::get(lanes.getInt8Ty(), sizeof(check::Site)), sites, site);
        return callService(lanes, offsetof(check::Services, note), lanes.getInt32Ty(),
                           {record, firstThread, mask, pattern, operands});
    }

private:
    // Gives the pattern.
    Value *storeValue(const Wide &value) {
        const auto byLane = [&] {
            storeRow(value, offsetof(Operands, bases));
            return constantFor(Shape::varying());
        };
        if (!hasPattern(value.shape))
            return byLane();
        Value *wrapped = lanes.noLanes();
        for (Value *wraps : value.wrapMasks())
            wrapped = lanes.CreateOr(lanes.CreateAnd(wraps, mask), wrapped);
        const auto byGroup = [&] {
            for (unsigned group = 0; group < value.shape.groups(); ++group)
                store(value.parts[group], offsetof(Operands, bases) + (group * sizeof(uint64_t)));
            return constantFor(value.shape);
        };
        return lanes.ifLikely(lanes.CreateIsNull(wrapped), byGroup, byLane);
    }

    void store(Value *numbers, size_t offset) {
        Value *wide = lanes.CreateSExt(numbers, numbers->getType()->getWithNewBitWidth(64));
        lanes.CreateAlignedStore(wide, offsetBy(lanes, operands, offset), Align::Of<Operands>());
    }

    void storeRow(const Wide &value, size_t offset) {
        Value *row = lanes.vectorOf(value);
        if (!Lanes::isFull(mask))
            row = lanes.blend(mask, row, lanes.splat(lanes.CreateExtractElement(row, lanes.firstLane(mask))));
        store(row, offset);
    }

    Value *constantFor(const Shape &shape) {
        Pattern pattern = patternOf(shape);
        pattern.qualifiersVary = qualifiersVary;
        const StringRef bytes = bytesOfRecords(ArrayRef(pattern));
        const std::string name = "check.pattern." + std::to_string(xxh3_64bits(bytes));
        Module &module = *lanes.function.getParent();
        GlobalVariable *known = module.getNamedGlobal(name);
        return known ? known : createCheckData(module, bytes, name);
    }

    Lanes &lanes;
    Value *mask, *operands;
    bool qualifiersVary = false;
};

} // namespace

Wide widenCheckNote(Lanes &lanes, ArrayRef<Wide> operands, const Shape &shape, Value *firstThread, Value *mask) {
    Value *allowed = NoteWidener(lanes, mask).call(operands[0].parts[0], operands[1], operands[2], firstThread);
    return shape.isUniform() ? lanes.uniform(lanes.CreateIsNotNull(allowed)) : lanes.fromMask(allowed);
}

} // namespace microcuda::codegen
