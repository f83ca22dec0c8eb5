// What checked code and the driver's checker agree on. Checked code is cached but never sealed, so unlike
// <microcuda/kernel.h> this may change with any release.
#pragma once

#include <microcuda/kernel.h>

#include <cstdint>
#include <string_view>

namespace microcuda::check {

// What a warp tells the checker. Each lane gives a `value`, and the warp one `scalar`.
enum class Event : uint8_t {
    Load, // for the three accesses, value: the address; scalar: where the site's variable starts
    Store,
    Update,
    Start,          // scalar: the block's linear index
    ReachBarrier,   // one of the whole block
    LeaveBarrier,   // likewise
    Release,        // scalar: a channel, which passes on the order of all earlier accesses
    Acquire,        // scalar: the channel
    ReachWarpGroup, // any collective; value: the member mask
    LeaveWarpSync,  // value: the member mask
};

// Channels 0 to 15 are the barriers that count threads. All acquiring and releasing accesses share one more.
constexpr unsigned atomicChannel = 16;

enum class Space : uint8_t { Generic, Shared, Local }; // addresses in the last two are offsets

// A place in the kernel. The names of its file and its variable follow it, each ended by a zero.
struct Site {
    static constexpr uint64_t unknownVariable = UINT64_MAX, dynamicShared = UINT64_MAX - 1;

    std::string_view file() const { return reinterpret_cast<const char *>(this + 1); }
    std::string_view variable() const { return file().end() + 1; }

    uint64_t variableBytes = unknownVariable;
    uint32_t line = 0;
    uint32_t bytes = 0;
    uint32_t alignment = 1;
    Event event = Event::Start;
    Space space = Space::Generic;
    bool isAtomic = false;
    bool mayDiverge = false; // a barrier that threads may meet from different places
};

// For checked code, McLaunch::services points to one of these.
struct Services {
    McServices common;
    // Gives those of `lanes` that may go on. `values` has one element if `isUniform`, and else McWarpSize, where idle
    // lanes repeat an active one.
    uint32_t (*note)(McFrame *frame, const Site *site, uint32_t firstThread, uint32_t lanes, const uint64_t *values,
                     uint32_t isUniform, uint64_t scalar);
};

} // namespace microcuda::check
