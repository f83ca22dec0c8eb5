#include "codegen/wide/address.h"

namespace microcuda::codegen {

Value *Address::pointer(Lanes &lanes, Value *number, int64_t offset) const {
    const bool isVector = number->getType()->isVectorTy();
    if (window && isVector)
        return lanes.CreatePtrAdd(offsetBy(lanes, window, displacement + offset), number);
    Value *base = window ? lanes.CreatePtrAdd(window, lanes.CreateSExt(number, lanes.getInt64Ty()))
                         : lanes.CreateIntToPtr(number, number->getType()->getWithNewType(lanes.getPtrTy()));
    return offsetBy(lanes, base, displacement + offset);
}

} // namespace microcuda::codegen
