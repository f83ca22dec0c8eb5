#include "codegen/analysis/shape.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace microcuda::codegen {

using llvm::APInt;
using llvm::KnownBits;

namespace {

// Offsets are computed without sign, where overflow is defined, and kept sign-extended from the value's width.
int64_t wrapTo(unsigned width, uint64_t value) { return llvm::SignExtend64(value, std::min(width, 64U)); }

APInt number(unsigned width, int64_t value) { return APInt(64, value).sextOrTrunc(width); }

bool hasOffsets(const Shape &shape) { return shape.offsets != LaneNumbers{}; }

Shape validated(const Shape &shape) {
    const bool mixesTerms = shape.index && (hasOffsets(shape) || !shape.wraps.empty());
    return mixesTerms || shape.wraps.size() > Shape::maxWraps ? Shape::varying() : shape;
}

} // namespace

Shape Shape::constant(llvm::ArrayRef<APInt> values) {
    Shape shape = uniform(values.size(), KnownBits::makeConstant(values[0]));
    for (unsigned lane = 0; lane < shape.lanes; ++lane)
        shape.offsets[lane] = (values[lane] - values[0]).getSExtValue();
    return shape;
}

Shape Shape::indexed(unsigned lanes, bool isSigned) {
    Shape shape = uniform(lanes, KnownBits::makeConstant(APInt(64, 0)));
    shape.index = {1, isSigned};
    return shape;
}

bool Shape::isUniformIn(unsigned size) const {
    if (!isPlain() || size > group)
        return false;
    for (unsigned lane = 0; lane < lanes; ++lane)
        if (offsets[lane] != offsets[lane / size * size])
            return false;
    return true;
}

APInt Shape::constantAt(unsigned lane) const { return known.getConstant() + number(width(), offsets[lane]); }

std::optional<int64_t> Shape::stride() const {
    if (isVarying() || index)
        return std::nullopt;
    for (unsigned lane = 0; lane < lanes; ++lane)
        if (static_cast<uint64_t>(offsets[lane]) != lane % group * static_cast<uint64_t>(offsets[1]))
            return std::nullopt;
    return offsets[1];
}

Shape Shape::regrouped(unsigned size) const {
    if (size == group)
        return *this;
    KnownBits bases = known;
    for (unsigned first = size; first < lanes; first += size)
        bases = bases.intersectWith(KnownBits::add(known, KnownBits::makeConstant(number(width(), offsets[first]))));
    Shape shape = *this;
    shape.group = size;
    return shape.withLanes(offsets, bases);
}

Shape Shape::withLanes(const LaneNumbers &values, KnownBits bases) const {
    Shape shape = *this;
    shape.known = std::move(bases);
    for (unsigned lane = 0; lane < lanes; ++lane)
        shape.offsets[lane] = wrapTo(shape.width(), static_cast<uint64_t>(values[lane]) - values[lane / group * group]);
    return shape;
}

unsigned Shape::knownLowBits() const { return std::min((known.Zero | known.One).countr_one(), 62U); }

std::optional<LaneNumbers> Shape::lowParts(unsigned bits) const {
    if (!isPlain() || bits > knownLowBits())
        return std::nullopt;
    const uint64_t start = known.One.getLoBits(bits).getZExtValue();
    LaneNumbers parts = {};
    for (unsigned lane = 0; lane < lanes; ++lane) {
        const uint64_t part = start + offsets[lane];
        if (part >> bits != 0)
            return std::nullopt;
        parts[lane] = part;
    }
    return parts;
}

bool Shape::mayWrap(bool isSigned, bool upwards) const {
    const int64_t farthest = upwards ? std::ranges::max(offsets) : std::ranges::min(offsets);
    if (farthest == 0 || lowParts(std::min(knownLowBits(), width() - (isSigned ? 1 : 0))))
        return false;
    const APInt base = isSigned ? (upwards ? known.getSignedMaxValue() : known.getSignedMinValue()).sext(width() + 2)
                                : (upwards ? known.getMaxValue() : known.getMinValue()).zext(width() + 2);
    const APInt sum = base + number(width() + 2, farthest);
    return isSigned ? !sum.isSignedIntN(width()) : !sum.isIntN(width());
}

Shape Shape::scaled(int64_t factor) const {
    if (isVarying())
        return *this;
    const auto times = [&](int64_t value) { return wrapTo(width(), static_cast<uint64_t>(value) * factor); };
    Shape shape = *this;
    shape.known = KnownBits::mul(known, KnownBits::makeConstant(number(width(), factor)));
    std::ranges::transform(offsets, shape.offsets.begin(), times);
    std::ranges::transform(wraps, shape.wraps.begin(), times);
    if (index)
        shape.index->scale = times(index->scale);
    return shape;
}

Shape Shape::truncated(unsigned bits) const {
    if (isVarying() || index || llvm::any_of(wraps, [&](int64_t wrap) { return wrapTo(bits, wrap) != 0; }))
        return varying();
    Shape shape = withLanes(offsets, known.trunc(bits));
    shape.wraps.clear();
    return shape;
}

Shape Shape::extended(unsigned bits, bool isSigned) const {
    if (!isPlain() || bits > 64)
        return varying();
    Shape shape = withLanes(offsets, isSigned ? known.sext(bits) : known.zext(bits));
    for (const bool upwards : {true, false})
        if (mayWrap(isSigned, upwards))
            shape.wraps.push_back(wrapTo(bits, (upwards ? ~0ULL : 1ULL) << width()));
    return shape;
}

Shape operator+(const Shape &left, const Shape &right) {
    if (left.isVarying() || right.isVarying() || (left.index && right.index))
        return Shape::varying();
    Shape sum = left.regrouped(std::min(left.group, right.group));
    const Shape other = right.regrouped(sum.group);
    sum.known = KnownBits::add(sum.known, other.known);
    for (unsigned lane = 0; lane < sum.lanes; ++lane)
        sum.offsets[lane] = wrapTo(sum.width(), static_cast<uint64_t>(sum.offsets[lane]) + other.offsets[lane]);
    sum.wraps.append(other.wraps);
    if (other.index)
        sum.index = other.index;
    return validated(sum);
}

Shape join(const Shape &left, const Shape &right) {
    if (left.index && right.index && left.index != right.index)
        return Shape::varying();
    const unsigned smallest = std::clamp(left.lanes, 1U, Shape::smallestGroup);
    for (unsigned size = std::min(left.group, right.group); size >= smallest; size /= 2) {
        Shape either = left.regrouped(size);
        const Shape other = right.regrouped(size);
        if (either.offsets != other.offsets)
            continue;
        either.known = either.known.intersectWith(other.known);
        for (const int64_t wrap : other.wraps)
            if (llvm::count(either.wraps, wrap) < llvm::count(other.wraps, wrap))
                either.wraps.push_back(wrap);
        if (other.index)
            either.index = other.index;
        return validated(either);
    }
    return Shape::varying();
}

} // namespace microcuda::codegen
