#include "codegen/wide/checks.h"

#include "pack/check_abi.h"

namespace microcuda::codegen {

Wide widenCheckNote(Lanes &lanes, ArrayRef<Wide> operands, const Shape &shape, Value *firstThread, Value *mask) {
    const auto ofActiveLane = [&](const Wide &operand) {
        if (operand.shape.isUniform())
            return operand.parts[0];
        Value *lane = lanes.firstLane(lanes.CreateOr(mask, 1U << (McWarpSize - 1))); // the mask may be empty
        return lanes.CreateExtractElement(lanes.vectorOf(operand), lane);
    };
    const Wide &value = operands[1];
    const bool isUniform = value.shape.isUniform();
    Value *values = ofActiveLane(value);
    if (!isUniform)
        values = lanes.blend(mask, lanes.vectorOf(value), lanes.splat(values));
    Value *site = lanes.CreateIntToPtr(ofActiveLane(operands[0]), lanes.getPtrTy());
    Value *scalar = ofActiveLane(operands[2]);
    Value *row = lanes.scratch(1);
    lanes.CreateAlignedStore(values, row, Lanes::vectorAlignment);

    Value *allowed = callService(lanes, offsetof(check::Services, note), lanes.getInt32Ty(),
                                 {site, firstThread, mask, row, lanes.getInt32(isUniform), scalar});
    return shape.isUniform() ? lanes.uniform(lanes.CreateIsNotNull(allowed)) : lanes.fromMask(allowed);
}

} // namespace microcuda::codegen
