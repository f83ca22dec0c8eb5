// Copies and fills of boxes of bytes. Small ones run on whichever thread reaches them; large ones on all the workers.
#pragma once

#include "libcuda/cpu/command.h"

#include <cstddef>
#include <cstdint>
#include <memory>

namespace microcuda::cpu {

struct Extent {
    size_t width = 0; // in bytes
    size_t height = 1;
    size_t depth = 1;

    size_t bytes() const { return width * height * depth; }
};

// Where a box lies.
struct Region {
    std::byte *start = nullptr;
    size_t pitch = 0;
    size_t slicePitch = 0;
    std::shared_ptr<const void> owner; // keeps the memory mapped
};

CommandPtr copyCommand(Region to, Region from, Extent extent);

// `pattern` repeats every four bytes, and so do its elements: a byte fill has the byte four times.
CommandPtr fillCommand(Region to, uint32_t pattern, Extent extent);

// A packed copy of a box, made now.
Region snapshotOf(const Region &from, Extent extent);
// Whether the snapshots that exist, and one of this size, stay within a modest bound.
bool hasRoomForSnapshot(Extent extent);

} // namespace microcuda::cpu
