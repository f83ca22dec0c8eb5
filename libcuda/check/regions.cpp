#include "libcuda/check/regions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <utility>

namespace microcuda::check {
namespace {

thread_local Moment backdated = 0;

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

Region *regionAt(uint64_t address) {
    const std::shared_lock guard(registry().mutex);
    Region *region = registry().atOrBefore(address);
    return region && region->holds(address, 1) ? region : nullptr;
}

} // namespace

Moment nextMoment() {
    static std::atomic<Moment> last = 0;
    return backdated != 0 ? backdated : ++last;
}

Backdating::Backdating(Moment moment) : outer(std::exchange(backdated, moment)) {}
Backdating::~Backdating() { backdated = outer; }

const Region *Region::strayedFrom(uint64_t origin) const {
    const Region *home = isPointedAtBy(origin) ? nullptr : regionPointedAtBy(origin);
    return home && kind >= Kind::Registered && home->kind == kind ? nullptr : home;
}

std::string Region::describe() const {
    constexpr const char *names[] = {"device allocation", "managed allocation", "pinned allocation", "graph allocation",
                                     "malloc block",      "module variable",    "registered range",  "mapping"};
    return fmt::format("{}-byte {} at {:#x}", size, names[static_cast<size_t>(kind)], start);
}

void addRegion(uint64_t start, uint64_t size, Region::Kind kind, uint8_t *flags) {
    if (size == 0)
        return;
    Registry &known = registry();
    const std::scoped_lock guard(known.mutex);
    // Memory that is not isolated may come back to the same addresses.
    for (const Region *old = known.atOrBefore(start + size - 1); old && old->start + old->size > start;
         old = known.atOrBefore(start + size - 1))
        known.byStart.erase(old->start);
    known.byStart[start] = &known.all.emplace_back(start, size, kind, flags);
}

void freeRegion(uint64_t start, Moment when) {
    if (Region *region = regionAt(start))
        region->freed = when;
}

void abandonRegion(uint64_t start) {
    if (Region *region = regionAt(start))
        region->wasAbandoned = true;
}

Region *regionNear(uint64_t address) {
    Registry &known = registry();
    const std::shared_lock guard(known.mutex);
    Region *before = known.atOrBefore(address);
    if (before && before->holds(address, 1))
        return before;
    const auto after = known.byStart.upper_bound(address);
    if (after == known.byStart.end())
        return before;
    return before && address - (before->start + before->size) < after->first - address ? before : after->second;
}

const Region *regionPointedAtBy(uint64_t pointer) {
    const std::shared_lock guard(registry().mutex);
    const Region *region = registry().atOrBefore(pointer);
    return region && region->isPointedAtBy(pointer) ? region : nullptr;
}

std::vector<const Region *> unfreedRegions() {
    const std::shared_lock guard(registry().mutex);
    std::vector<const Region *> regions;
    for (const Region &region : registry().all)
        if ((region.freed == never || region.wasAbandoned) && region.kind < Region::Kind::Variable)
            regions.push_back(&region);
    return regions;
}

// A range may run through several mappings.
void noteWritten(uint64_t start, uint64_t bytes, uint64_t source) {
    for (uint64_t done = 0, piece = 0; done < bytes; done += piece) {
        Region *to = regionAt(start + done);
        if (!to)
            return;
        const Region *from = source != 0 ? regionAt(source + done) : nullptr;
        piece = std::min(bytes - done, to->start + to->size - (start + done));
        piece = from ? std::min(piece, from->start + from->size - (source + done)) : piece;
        uint8_t *flags = to->written;
        if (!flags)
            continue;

        flags += start + done - to->start;
        const uint8_t *copied = from ? from->written.load() : nullptr;
        if (copied) {
            copied += source + done - from->start;
            std::transform(flags, flags + piece, copied, flags, std::bit_or());
        } else if (piece == to->size && to->kind < Region::Kind::Graph) { // other kinds' flags are reset, or shared
            to->written = nullptr;
        } else {
            std::memset(flags, 1, piece);
        }
    }
}

void noteAllWritten() {
    const std::shared_lock guard(registry().mutex);
    for (Region &region : registry().all)
        region.written = nullptr;
}

} // namespace microcuda::check
