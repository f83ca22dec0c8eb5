// Shapes as algebra: what each operation predicts for the lanes is what the lanes' own arithmetic gives.
#include "codegen/analysis/shape.h"

#include <gtest/gtest.h>

namespace microcuda::codegen {
namespace {

llvm::KnownBits multipleOf(unsigned powerOfTwo, unsigned width = 32) {
    llvm::KnownBits known(width);
    known.Zero.setLowBits(llvm::Log2_32(powerOfTwo));
    return known;
}

Shape strided(const llvm::KnownBits &known, int64_t stride) {
    LaneNumbers values = {};
    for (unsigned lane = 0; lane < McWarpSize; ++lane)
        values[lane] = lane * stride;
    return Shape::uniform(McWarpSize, known).withLanes(values, known);
}

const Shape thread = strided(multipleOf(32), 1);
const Shape anyUniform = Shape::uniform(McWarpSize, multipleOf(1));

TEST(Shape, ScalingAndAddingKeepStrides) {
    EXPECT_EQ((thread.scaled(4) + anyUniform).stride(), 4);
    EXPECT_TRUE((thread + thread.scaled(-1)).isUniform());
    EXPECT_TRUE((thread + Shape::varying()).isVarying());
}

TEST(Shape, AnAlignedIndexCannotWrap) {
    for (const bool isSigned : {false, true}) {
        EXPECT_TRUE(thread.extended(64, isSigned).isPlain());
        EXPECT_EQ(thread.extended(64, isSigned).stride(), 1);
    }
}

TEST(Shape, AnyOtherIndexCarriesItsWrapIntoTheAddress) {
    const Shape upwards = (thread + anyUniform).extended(64, true).scaled(4);
    EXPECT_EQ(upwards.wraps, llvm::SmallVector<int64_t>{-(4LL << 32)});
    const Shape downwards = (thread.scaled(-1) + anyUniform).extended(64, false);
    EXPECT_EQ(downwards.wraps, llvm::SmallVector<int64_t>{1LL << 32});
    EXPECT_TRUE(downwards.truncated(32).isPlain());
}

TEST(Shape, MayWrapIsExactForEveryKnownByte) {
    for (const int stride : {1, 3, -1, -4}) {
        for (int base = 0; base < 256; ++base) {
            const Shape shape = strided(llvm::KnownBits::makeConstant(llvm::APInt(8, base)), stride);
            const int last = base + 31 * stride;
            const int signedLast = static_cast<int8_t>(base) + 31 * stride;
            EXPECT_EQ(shape.mayWrap(false, stride > 0), last < 0 || last > 255) << base << ' ' << stride;
            EXPECT_EQ(shape.mayWrap(true, stride > 0), signedLast < -128 || signedLast > 127) << base << ' ' << stride;
        }
    }
}

TEST(Shape, RowsOfANarrowBlockAreUniformInGroups) {
    Shape row = Shape::uniform(McWarpSize, multipleOf(2));
    std::fill_n(row.offsets.begin() + 16, 16, 1);
    EXPECT_FALSE(row.isUniform());
    EXPECT_TRUE(row.isUniformIn(16));
    EXPECT_EQ(row.regrouped(16).offsets, LaneNumbers{});
    EXPECT_EQ(row.regrouped(16).knownLowBits(), 0U);
    EXPECT_EQ(join(row, anyUniform).group, 16U);
}

TEST(Shape, JoinKeepsWhatBothHave) {
    EXPECT_EQ(join(thread, thread + anyUniform), thread + anyUniform);
    EXPECT_TRUE(join(thread, thread.scaled(2)).isVarying());
    EXPECT_TRUE(join(Shape::indexed(McWarpSize, true), Shape::indexed(McWarpSize, false)).isVarying());
    EXPECT_EQ(join(Shape::indexed(McWarpSize, true), Shape::uniform(McWarpSize, multipleOf(1, 64))).index,
              Shape::indexed(McWarpSize, true).index);
}

TEST(Shape, LowPartsExistOnlyWithoutCarries) {
    EXPECT_TRUE(thread.lowParts(5));
    EXPECT_FALSE(thread.lowParts(4));
    EXPECT_TRUE(thread.regrouped(16).lowParts(4));
    EXPECT_FALSE((thread + Shape::uniform(McWarpSize, llvm::KnownBits::makeConstant(llvm::APInt(32, 1)))).lowParts(5));
}

} // namespace
} // namespace microcuda::codegen
