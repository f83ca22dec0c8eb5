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

Value *Address::harmlessPointer(Lanes &lanes, Value *base, Value *activeLanes, int64_t offset) const {
    // Where the displacement is small enough to leave in, accesses that share the base also share the choice.
    static_assert(Lanes::scratchBytes <= McFrameMargin);
    const bool isSmall = displacement >= 0 && displacement < Lanes::scratchBytes - maxRecordBytes;
    Value *idle = ConstantInt::getSigned(base->getType(), isSmall ? 0 : -displacement);
    if (!window)
        idle = lanes.CreateAdd(lanes.CreatePtrToInt(lanes.scratch(0), base->getType()), idle);
    return pointer(lanes, lanes.CreateSelect(lanes.CreateIsNull(activeLanes), idle, base), offset);
}

std::optional<Address::Guess> Address::guess(Lanes &lanes) const {
    const std::optional<Shape::Index> &index = value.shape.index;
    if (!likely.isPlain() || (index && (index->scale <= 0 || value.shape.group < likely.group)))
        return std::nullopt;
    // What is compared is the index if there is one, since that is half as wide as the address.
    Value *actual = index ? value.parts.back() : lanes.vectorOf(value);
    Wide expected = {likely, actual->getType()->getScalarType()};
    for (int64_t &offset : expected.shape.offsets) {
        if (index && (offset % index->scale != 0 || !isInt<32>(offset)))
            return std::nullopt;
        offset /= index ? index->scale : 1;
    }

    Guess guess = {{{likely, value.type}, displacement, window}, lanes.getTrue()};
    for (unsigned first = 0; first < lanes.count; first += likely.group) {
        Value *base = lanes.CreateExtractElement(actual, first);
        expected.parts.push_back(base);
        if (index) {
            const auto extend = [&](Value *number) { return lanes.CreateIntCast(number, value.type, index->isSigned); };
            const auto [least, most] = std::ranges::minmax(expected.shape.offsets);
            for (const int64_t farthest : {least, most}) {
                Value *exact = lanes.CreateAdd(extend(base), lanes.getInt64(farthest));
                Value *fits = lanes.CreateICmpEQ(extend(lanes.CreateTrunc(exact, base->getType())), exact);
                guess.holds = farthest == 0 ? guess.holds : lanes.CreateAnd(fits, guess.holds);
            }
            Value *scaled = lanes.CreateMul(extend(base), lanes.getInt64(index->scale));
            base = lanes.CreateAdd(lanes.baseOf(value, first), scaled);
        }
        guess.address.value.parts.push_back(base);
    }
    Value *differences = lanes.CreateXor(actual, lanes.vectorOf(expected));
    guess.holds = lanes.CreateAnd(lanes.CreateIsNull(lanes.CreateOrReduce(differences)), guess.holds);
    return guess;
}

} // namespace microcuda::codegen
