#include "libcuda/check/regions.h"

#include "libcuda/cpu/pages.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <shared_mutex>

namespace microcuda::check {
namespace {

struct Registry {
    // The last region that starts at or before `address`.
    Region *atOrBefore(uint64_t address) const {
        const auto next = byStart.upper_bound(address);
        return next == byStart.begin() ? nullptr : std::prev(next)->second;
    }

    std::shared_mutex mutex;
    std::deque<Region> all;
    std::map<uint64_t, Region *> byStart;
};

Registry &registry() {
    static Registry &registry = *new Registry;
    return registry;
}

// Isolated memory is followed by a gap, then by its flags, then by another gap. Gaps cost only address space.
size_t flagsOffset(size_t bytes) {
    constexpr size_t leastGap = size_t{256} << 10;
    constexpr size_t largestGap = size_t{64} << 20;
    return cpu::roundUp(bytes + (8 * std::clamp(bytes, leastGap / 8, largestGap / 8)), cpu::pageBytes());
}

} // namespace

Moment nextMoment() {
    static std::atomic<Moment> last = 0;
    return ++last;
}

std::string Region::describe() const {
    constexpr const char *names[] = {"device allocation", "managed allocation", "pinned allocation",
                                     "module variable",   "malloc block",       "mapping"};
    return fmt::format("{}-byte {} at {:#x}", size, names[static_cast<size_t>(kind)], start);
}

void addRegion(uint64_t start, uint64_t size, Region::Kind kind) {
    if (size == 0)
        return;
    Registry &known = registry();
    const std::scoped_lock guard(known.mutex);
    // Memory that is not isolated may come back to the same addresses.
    for (const Region *old = known.atOrBefore(start + size - 1); old && old->start + old->size > start;
         old = known.atOrBefore(start + size - 1))
        known.byStart.erase(old->start);
    Region &region = known.all.emplace_back(start, size, kind);
    if (kind == Region::Kind::Device)
        region.written = reinterpret_cast<uint8_t *>(start + flagsOffset(size));
    known.byStart[start] = &region;
}

void freeRegion(uint64_t start, Moment when) {
    const std::shared_lock guard(registry().mutex);
    if (Region *region = registry().atOrBefore(start); region && region->start == start)
        region->freed = when;
}

Region *regionNear(uint64_t address) {
    Registry &known = registry();
    const std::shared_lock guard(known.mutex);
    Region *before = known.atOrBefore(address);
    const auto after = known.byStart.upper_bound(address);
    if (after == known.byStart.end() || (before && before->holds(address, 1)))
        return before;
    return before && address - (before->start + before->size) < after->first - address ? before : after->second;
}

std::vector<const Region *> unfreedRegions() {
    const std::shared_lock guard(registry().mutex);
    std::vector<const Region *> regions;
    for (const Region &region : registry().all)
        if (region.freed == UINT64_MAX && region.kind <= Region::Kind::Pinned)
            regions.push_back(&region);
    return regions;
}

void noteWritten(uint64_t start, uint64_t bytes) {
    Region *region = regionNear(start);
    uint8_t *flags = region && region->holds(start, bytes) ? region->written.load() : nullptr;
    if (flags && bytes == region->size)
        region->written = nullptr;
    else if (flags)
        std::memset(flags + (start - region->start), 1, bytes);
}

void noteAllWritten() {
    const std::shared_lock guard(registry().mutex);
    for (Region &region : registry().all)
        region.written = nullptr;
}

std::byte *takeIsolated(size_t bytes) {
    constexpr size_t arenaBytes = size_t{256} << 20;
    static std::mutex &mutex = *new std::mutex;
    static auto &arenas = *new std::vector<cpu::Mapping>;
    static size_t used = 0; // of the last arena

    const size_t span = 2 * flagsOffset(bytes);
    const std::scoped_lock guard(mutex);
    if (arenas.empty() || span > arenas.back().size() - used) {
        const cpu::Mapping &arena = arenas.emplace_back(std::max(arenaBytes, span));
        madvise(arena.data(), arena.size(), MADV_NOHUGEPAGE); // a huge page would make the gaps cost memory
        used = 0;
    }
    return arenas.back().data() + std::exchange(used, used + span);
}

void releaseIsolated(std::byte *start, size_t bytes) { madvise(start, 2 * flagsOffset(bytes), MADV_DONTNEED); }

} // namespace microcuda::check
