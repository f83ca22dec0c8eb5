// `suld`, `sust` and `sured`.
#include "libcuda/sampling/routines.h"
#include "libcuda/sampling/texel_load.h"

namespace microcuda::sampling {
namespace {

// A surface as one instruction sees it: rows of accesses of one size, whatever the size of its texels.
struct Grid {
    Image image;
    unsigned size;

    uint8_t *at(int32_t x, int32_t row) const {
        return image.texels + row * image.pitch + static_cast<size_t>(x) * size;
    }
};

struct Accesses {
    Int x, row;
    Mask dropped; // these lanes have x and row 0
};

Grid gridOf(const McSurface &surface, McImageOperation operation) {
    unsigned size = operation.detail;
    if (operation.action == McImageStoreFormatted)
        size = surface.texel_bytes;
    else if (operation.action == McImageReduce)
        size = operation.flags & McImageWide ? 8 : 4;
    const uint32_t width = surface.width * surface.texel_bytes >> __builtin_ctz(size);
    return {{surface.texels, surface.pitch, width, max(surface.height, 1U), max(surface.depth, 1U)}, size};
}

MICROCUDA_INLINE Fault locate(const Grid &grid, McImageOperation operation, Group &group, Accesses &accesses) {
    Int at[3] = {};
    if (operation.geometry & McImageLayered)
        at[2] = group.next() & 0xffff;
    at[0] = group.next();
    if ((operation.geometry & McImageAxes) > 1)
        at[1] = group.next();
    if ((operation.geometry & McImageAxes) > 2)
        at[2] = group.next();
    if (operation.action != McImageStoreFormatted && !(operation.flags & McImageFormatted)) {
        if (any(at[0] & static_cast<int32_t>(grid.size - 1)))
            return Fault::Misaligned;
        at[0] >>= __builtin_ctz(grid.size);
    }

    const uint32_t sides[] = {grid.image.width, grid.image.height, grid.image.slices};
    Mask dropped{};
    for (unsigned axis = 0; axis < 3; ++axis) {
        if (operation.flags & McImageClamp)
            at[axis] = clamp(at[axis], 0, static_cast<int32_t>(sides[axis]) - 1);
        dropped |= outside(at[axis], sides[axis]);
    }
    if (!(operation.flags & (McImageClamp | McImageZero)) && any(dropped))
        return Fault::OutOfRange;
    const Int slice = at[2] & ~dropped;
    accesses = {at[0] & ~dropped, slice * static_cast<int32_t>(grid.image.height) + (at[1] & ~dropped), dropped};
    return Fault::None;
}

MICROCUDA_INLINE Words load(const Grid &grid, const Accesses &accesses) {
    if (grid.image.width == 0)
        return {};
    Words words = loadTexels(grid.image, grid.image.isHuge(grid.size), grid.size, accesses.x, accesses.row);
    for (Int &word : words.word)
        word &= ~accesses.dropped;
    return words;
}

// Calls `access(address, lane)` for the lanes that take effect, in order.
template <class Access>
MICROCUDA_INLINE void forEachLane(const Grid &grid, const Group &group, const Accesses &accesses, Access access) {
    for (uint32_t lanes = group.lanes; lanes != 0; lanes &= lanes - 1)
        if (const int lane = __builtin_ctz(lanes); !accesses.dropped[lane])
            access(grid.at(accesses.x[lane], accesses.row[lane]), group.first + lane);
}

template <class Element, unsigned count>
MICROCUDA_INLINE void store(const Grid &grid, const Group &group, const Accesses &accesses, const Row *values) {
    const auto storeLane = [&](uint8_t *address, unsigned lane) {
        for (unsigned i = 0; i < count; ++i)
            reinterpret_cast<Element *>(address)[i] = static_cast<Element>(values[i][lane]);
    };
    const Mask scattered = (accesses.x != accesses.x[0] + laneNumbers()) | (accesses.row != accesses.row[0]);
    if (group.lanes != wholeGroup || any(scattered | accesses.dropped))
        return forEachLane(grid, group, accesses, storeLane);
    uint8_t *start = grid.at(accesses.x[0], accesses.row[0]);
#pragma clang loop vectorize(assume_safety) vectorize_width(groupSize) unroll(disable)
    for (size_t lane = 0; lane < groupSize; ++lane)
        for (size_t i = 0; i < count; ++i)
            reinterpret_cast<Element *>(start)[lane * count + i] = static_cast<Element>(values[i][group.first + lane]);
}

template <class Number>
void reduce(unsigned reduction, uint8_t *address, uint64_t bits) {
    auto *cell = reinterpret_cast<Number *>(address);
    const auto operand = static_cast<Number>(bits);
    if (reduction == McImageAdd)
        __atomic_fetch_add(cell, operand, __ATOMIC_RELAXED);
    else if (reduction == McImageMin)
        __atomic_fetch_min(cell, operand, __ATOMIC_RELAXED);
    else if (reduction == McImageMax)
        __atomic_fetch_max(cell, operand, __ATOMIC_RELAXED);
    else if (reduction == McImageAnd)
        __atomic_fetch_and(cell, operand, __ATOMIC_RELAXED);
    else
        __atomic_fetch_or(cell, operand, __ATOMIC_RELAXED);
}

// The stores that depend on the format, and the reductions, go one lane at a time.
void update(const McSurface &surface, McImageOperation operation, const Grid &grid, const Group &group,
            const Accesses &accesses, const Row *values) {
    const TexelFormat format = texelFormat(surface.format, surface.channels).value_or(TexelFormat{});
    const bool isSigned = operation.flags & McImageFormatted ? format.isSigned() : operation.flags & McImageSigned;
    forEachLane(grid, group, accesses, [&](uint8_t *address, unsigned lane) {
        if (operation.action == McImageStoreFormatted)
            encodeTexel(format, {values[0][lane], values[1][lane], values[2][lane], values[3][lane]}, address);
        else if (grid.size == 4)
            (isSigned ? reduce<int32_t> : reduce<uint32_t>)(operation.detail, address, values[0][lane]);
        else
            (isSigned ? reduce<int64_t> : reduce<uint64_t>)(operation.detail, address,
                                                            uint64_t{values[1][lane]} << 32 | values[0][lane]);
    });
}

} // namespace

template <>
Fault Routines<thisTarget>::access(const McSurface &surface, const Request &request) {
    const McImageOperation operation = request.operation;
    const Grid grid = gridOf(surface, operation);
    const Row *values = request.operands + (operation.geometry & McImageAxes) + !!(operation.geometry & McImageLayered);
#pragma nounroll
    for (unsigned first = 0; first < McWarpSize; first += groupSize) {
        Group group(first, request.lanes, request.operands);
        if (group.lanes == 0)
            continue;
        Accesses accesses;
        if (const Fault fault = locate(grid, operation, group, accesses); fault != Fault::None)
            return fault;
        if (operation.action == McImageLoad)
            group.give(load(grid, accesses), request.results);
        else if (operation.action != McImageStore)
            update(surface, operation, grid, group, accesses, values);
        else if (grid.size == 1)
            store<uint8_t, 1>(grid, group, accesses, values);
        else if (grid.size == 2)
            store<uint16_t, 1>(grid, group, accesses, values);
        else if (grid.size == 4)
            store<uint32_t, 1>(grid, group, accesses, values);
        else if (grid.size == 8)
            store<uint32_t, 2>(grid, group, accesses, values);
        else
            store<uint32_t, 4>(grid, group, accesses, values);
    }
    return Fault::None;
}

} // namespace microcuda::sampling
