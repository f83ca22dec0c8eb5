// What checked code and the driver's checker agree on. Checked code is cached but never sealed, so unlike
// <microcuda/kernel.h> this may change with any release.
#pragma once

#include <microcuda/kernel.h>

#include <array>
#include <cstdint>

namespace microcuda::check {

// What a warp tells the checker. Each lane gives a value and a qualifier.
enum class Event : uint8_t {
    Load, // for the three accesses: the address, and its Origin
    Store,
    Update,
    Start, // the block's linear index
    Fence,
    ArriveAtBarrier, // for these three: its number, and its count of threads
    WaitAtBarrier,
    LeaveBarrier,
    WaitAtCollective, // for these two: the member mask
    LeaveWarpSync,
};

// The pointer that an address was computed from. An access must stay within what that points to.
struct Origin {
    static constexpr unsigned pointerBits = 48;
    static constexpr uint64_t none = 0, several = 1; // neither points into anything

    uint64_t pointer() const { return bits & ((uint64_t{1} << pointerBits) - 1); }
    uint32_t variable() const { return bits >> pointerBits; } // what `pointer` is the start of; 0 if that is not known

    uint64_t bits;
};

enum class Space : uint8_t { Generic, Shared, Local }; // addresses in the last two are 32-bit offsets

struct Catalogue;

// An instruction that the checker hears of.
struct Site {
    static constexpr unsigned indexBits = 22;

    const Catalogue &catalogue() const;

    uint32_t index = 0;
    uint32_t place = 0;
    uint8_t bytes = 0;
    uint8_t alignment = 1;
    Event event = Event::Start;
    Space space = Space::Generic;
    uint8_t collective = 0; // only those of one kind can meet
    bool isAtomic : 1 = false;
    bool acquires : 1 = false;
    bool releases : 1 = false;
    bool mayDiverge : 1 = false; // a barrier that threads may meet from different places
    uint8_t unused : 4 = 0;
    uint16_t padding = 0;
};

struct Place {
    uint32_t file, line;
    uint32_t caller; // the place of the call that leads here, or 0
};

struct Variable {
    uint64_t bytes; // 0 for dynamic shared memory
    uint32_t space, name;
};

// Describes one kernel. It is followed by its sites, its variables, its places, and the texts that those refer to by
// offset. Variable 0 and place 0 stand for none.
struct Catalogue {
    const Site *sites() const { return reinterpret_cast<const Site *>(this + 1); }
    const Variable *variables() const { return reinterpret_cast<const Variable *>(sites() + siteCount); }
    const Place *places() const { return reinterpret_cast<const Place *>(variables() + variableCount); }
    const char *text(uint32_t offset) const { return reinterpret_cast<const char *>(places() + placeCount) + offset; }

    uint32_t siteCount, variableCount, placeCount, padding;
};

inline const Catalogue &Site::catalogue() const { return reinterpret_cast<const Catalogue *>(this - index)[-1]; }

// What the compiler knows of a warp's values: that of a lane is `bases[lane >> groupBits] + offsets[lane]`.
// It lets the checker judge most accesses without visiting their lanes.
struct Pattern {
    static constexpr int32_t noStride = INT32_MIN;

    std::array<int32_t, McWarpSize> offsets = {};
    int32_t lowest = 0, highest = 0; // of the offsets
    uint32_t bits = 0;               // the offsets, or-ed together
    int32_t stride = noStride;       // between neighbours in a group
    uint16_t groupBits = 0;
    uint16_t qualifiersVary = 0; // else only the first is given
};

// Where each lane has a base or a qualifier of its own, idle lanes repeat that of an active one.
struct Operands {
    std::array<uint64_t, McWarpSize> bases, qualifiers;
};

// For checked code, McLaunch::services points to one of these.
struct Services {
    McServices common;
    // Gives those of `lanes` that may go on.
    uint32_t (*note)(McFrame *frame, const Site *site, uint32_t firstThread, uint32_t lanes, const Pattern *pattern,
                     const Operands *operands);
};

} // namespace microcuda::check
