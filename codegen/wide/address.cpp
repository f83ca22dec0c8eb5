#include "codegen/wide/address.h"

#include "codegen/analysis/shape_rules.h"

namespace microcuda::codegen {

Displaced splitDisplacement(Value *pointer, function_ref<bool(Instruction &)> isAtHand) {
    // A 32-bit address is extended before the displacement is added, so that must be too small to make it wrap.
    constexpr unsigned displacementBits = 24;
    Displaced split = {pointer, 0};
    while (auto *step = dyn_cast<Instruction>(split.value)) {
        if (!isAtHand(*step))
            break;
        const unsigned opcode = effectiveOpcode(*step);
        const auto *constant = opcode == Instruction::Add ? dyn_cast<ConstantInt>(step->getOperand(1)) : nullptr;
        if (constant && constant->getValue().isSignedIntN(displacementBits) && isInt<displacementBits>(split.bytes))
            split.bytes += constant->getSExtValue();
        else if (opcode != Instruction::Freeze)
            break;
        split.value = step->getOperand(0);
    }
    return split;
}

Value *Address::pointer(Lanes &lanes, Value *number, int64_t offset) const {
    const bool isVector = number->getType()->isVectorTy();
    if (window && isVector)
        return lanes.CreatePtrAdd(offsetBy(lanes, window, displacement + offset), number);
    Value *base = window ? lanes.CreatePtrAdd(window, lanes.CreateSExt(number, lanes.getInt64Ty()))
                         : lanes.CreateIntToPtr(number, number->getType()->getWithNewType(lanes.getPtrTy()));
    return offsetBy(lanes, base, displacement + offset);
}

} // namespace microcuda::codegen
