// How a value differs from lane to lane. This is algebra alone; shape_analysis.cpp applies it to instructions.
//
// Unless it is varying, the lanes of a value are, modulo its width,
//
//     base[lane / group] + offsets[lane] + (each wraps[i] whose run-time mask has the lane) + scale * index[lane]
//
// Only the bases, the masks and the index exist at run time. There is a base for each group of lanes, because the
// rows of a block narrower than a warp differ from one another by amounts that are not known until then. A base is
// the value of its group's first lane, so most operations can simply be applied to it.
//
// The last two terms are what a 32-bit number becomes when it is widened for use in an address. If it had offsets,
// a lane whose sum wrapped is off by 2^32: the mask is nearly always empty, and is checked where the address is used.
// If it was varying, it stays a 32-bit index, which is what a CPU's gather takes.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/Support/KnownBits.h>
#include <microcuda/kernel.h>

#include <array>
#include <optional>

namespace microcuda::codegen {

constexpr unsigned mostLanes = 2 * McWarpSize; // of a gang

using LaneNumbers = std::array<int64_t, mostLanes>;

struct Shape {
    // Smaller groups would cost more scalar work than a vector does.
    static constexpr unsigned smallestGroup = 8;
    static constexpr unsigned maxWraps = 3;

    struct Index {
        int64_t scale;
        bool isSigned;
        bool operator==(const Index &) const = default;
    };

    unsigned lanes = 0; // of the gang. The offsets of further ones are zero
    unsigned group = 0; // 0 if the value is varying
    LaneNumbers offsets = {};
    llvm::KnownBits known; // of every base
    llvm::SmallVector<int64_t, maxWraps> wraps;
    std::optional<Index> index; // goes with no offsets and no wraps

    static Shape varying() { return {}; }
    static Shape uniform(unsigned lanes, llvm::KnownBits known) { return {lanes, lanes, {}, std::move(known)}; }
    static Shape constant(llvm::ArrayRef<llvm::APInt> values);
    static Shape indexed(unsigned lanes, bool isSigned);

    bool operator==(const Shape &) const = default;

    unsigned width() const { return known.getBitWidth(); }
    unsigned groups() const { return lanes / group; }
    bool isVarying() const { return group == 0; }
    bool isPlain() const { return !isVarying() && wraps.empty() && !index; }
    bool isUniformIn(unsigned size) const;
    bool isUniform() const { return isUniformIn(lanes); }
    bool isConstant() const { return isPlain() && known.isConstant(); }
    llvm::APInt constantAt(unsigned lane) const;

    // The difference between neighbouring lanes, if it is the same throughout each group.
    std::optional<int64_t> stride() const;

    // The same value, described with a base for each `size` lanes.
    Shape regrouped(unsigned size) const;

    // The known low `bits` of the base plus each offset, if no lane carries into the bits above or borrows from them.
    // Those bits are then the same for the whole group, and an operation can treat the two parts separately.
    std::optional<LaneNumbers> lowParts(unsigned bits) const;
    unsigned knownLowBits() const;

    // Whether some lane's sum may pass the largest or the smallest number of the width.
    bool mayWrap(bool isSigned, bool upwards) const;

    Shape scaled(int64_t factor) const;
    Shape truncated(unsigned bits) const;
    Shape extended(unsigned bits, bool isSigned) const;

    // This shape's groups, with the offsets that `values` has within each of them.
    Shape withLanes(const LaneNumbers &values, llvm::KnownBits bases) const;
};

Shape operator+(const Shape &left, const Shape &right);

// The most precise shape that can describe either value.
Shape join(const Shape &left, const Shape &right);

} // namespace microcuda::codegen
