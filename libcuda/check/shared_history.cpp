#include "libcuda/check/shared_history.h"

#include <cstdlib>
#include <span>

namespace microcuda::check {
namespace {

constexpr unsigned wordBits = 64;
constexpr size_t longestLog = 8192;
constexpr uint32_t loadSlack = 256; // a span of this size is quicker to screen than its lanes

// An access by another warp is the better one to keep, since fewer things order it.
void remember(std::span<PastAccess, 2> pair, PastAccess access, const Ordering &ordering) {
    const auto warpOf = [](PastAccess past) { return past.thread / McWarpSize; };
    if (pair[0].thread != access.thread &&
        (warpOf(pair[0]) != warpOf(access) || warpOf(pair[1]) == warpOf(access) || ordering.isSettled(pair[1].time)))
        pair[1] = pair[0];
    pair[0] = access;
}

} // namespace

void SharedHistory::startBlock(size_t bytes) {
    bits.assign((bytes + wordBits - 1) / wordBits, {});
    log.clear();
}

void SharedHistory::settle() {
    for (Bits &word : bits)
        word.stored = word.loaded = 0;
    log.clear();
}

void SharedHistory::forget() {
    settle();
    cells.clear();
}

template <class Visit>
bool SharedHistory::allBits(uint32_t offset, uint32_t bytes, Visit visit) {
    const uint32_t last = offset + bytes - 1;
    uint64_t mask = UINT64_MAX << (offset % wordBits);
    for (uint32_t index = offset / wordBits; index < last / wordBits; ++index, mask = UINT64_MAX)
        if (!visit(bits[index], mask))
            return false;
    return visit(bits[last / wordBits], mask & (UINT64_MAX >> (wordBits - 1 - (last % wordBits))));
}

bool SharedHistory::screen(const Step &step, const Ordering &ordering) {
    const Site &site = *step.site;
    if (site.isAtomic || step.groups() > std::tuple_size_v<decltype(Logged::bases)>)
        return false;
    bool isFirst = site.event == Event::Load;
    if (site.event == Event::Load ? !screenLoad(step, loadSlack, isFirst) && !screenLoad(step, 0, isFirst)
                                  : !screenStore(step))
        return false;

    if (log.size() == longestLog)
        enterLog(ordering);
    Logged &entry = log.emplace_back();
    entry.step = step;
    for (unsigned group = 0; group < entry.bases.size(); ++group) // a fixed count, to stay clear of memcpy
        entry.bases[group] = step.bases[group];
    entry.time = ordering.now();
    entry.isExclusive =
        isFirst && step.pattern->stride != Pattern::noStride && std::abs(step.pattern->stride) >= site.bytes;
    return true;
}

inline bool SharedHistory::screenLoad(const Step &step, uint32_t slack, bool &isFirst) {
    uint64_t loadedBefore = 0;
    const bool passes = step.allSpans(slack, [&](uint32_t offset, uint32_t bytes) {
        return allBits(offset, bytes, [&](Bits &word, uint64_t mask) {
            loadedBefore |= word.loaded & mask;
            word.loaded |= mask;
            return ((~word.written | word.stored) & mask) == 0;
        });
    });
    isFirst &= loadedBefore == 0;
    return passes;
}

bool SharedHistory::screenStore(const Step &step) {
    if (step.pattern->lowest == step.pattern->highest && !std::has_single_bit(step.lanes))
        return false;
    const bool ownsLoads = rewritesLastLoad(step);
    return step.allSpans(0, [&](uint32_t offset, uint32_t bytes) {
        return allBits(offset, bytes, [&](Bits &word, uint64_t mask) {
            const uint64_t touched = word.stored | (ownsLoads ? 0 : word.loaded);
            word.stored |= mask;
            word.written |= mask;
            return (touched & mask) == 0;
        });
    });
}

// As in `sums[thread] += x`.
bool SharedHistory::rewritesLastLoad(const Step &step) const {
    if (log.empty() || !log.back().isExclusive)
        return false;
    const Logged &load = log.back();
    return load.step.pattern == step.pattern && load.step.firstThread == step.firstThread &&
           load.step.lanes == step.lanes && load.step.site->bytes == step.site->bytes &&
           std::equal(step.bases, step.bases + step.groups(), load.bases.begin());
}

void SharedHistory::enterLog(const Ordering &ordering) {
    for (Logged &entry : log) {
        Step &step = entry.step;
        step.bases = entry.bases.data();
        // Of many lanes that load one address, a cell would keep two.
        const uint32_t ends = (step.lanes & -step.lanes) | std::bit_floor(step.lanes);
        forEachLane(step.groups() == 1 && step.pattern->stride == 0 ? ends : step.lanes, [&](unsigned lane) {
            enter(*step.site, {entry.time, step.site->index, step.firstThread + lane}, step.valueOf(lane), ordering);
        });
    }
    log.clear();
}

SharedHistory::Verdict SharedHistory::record(const Site &site, unsigned thread, uint32_t offset,
                                             const Ordering &ordering) {
    if (!log.empty())
        enterLog(ordering);
    Verdict verdict = {enter(site, {ordering.now(), site.index, thread}, offset, ordering)};
    // Only a matrix's pieces are not aligned to their size, and so may lie in two words.
    unsigned position = 0;
    allBits(offset, site.bytes, [&](Bits &word, uint64_t mask) {
        if (const uint64_t missing = mask & ~word.written; missing != 0 && site.event != Event::Store)
            verdict.unwritten |= missing >> std::countr_zero(mask) << position;
        (site.event == Event::Load ? word.loaded : word.stored) |= mask;
        word.written |= site.event == Event::Load ? 0 : mask;
        position = wordBits - (offset % wordBits);
        return true;
    });
    return verdict;
}

inline std::optional<PastAccess> SharedHistory::enter(const Site &site, PastAccess access, uint32_t offset,
                                                      const Ordering &ordering) {
    if (((site.bytes | offset) & (cellBytes - 1)) != 0) [[unlikely]] {
        std::vector<Cell> narrow(cells.size() * cellBytes);
        for (size_t index = 0; index < narrow.size(); ++index)
            narrow[index] = cells[index / cellBytes];
        cells = std::move(narrow);
        cellBytes = 1;
    }
    const unsigned shift = std::countr_zero(cellBytes);
    const uint32_t end = (offset + site.bytes) >> shift;
    if (cells.size() < end) [[unlikely]]
        cells.resize(bits.size() * wordBits >> shift);

    std::optional<PastAccess> rival;
    const auto compare = [&](std::span<const PastAccess> earlier) {
        for (const PastAccess past : earlier)
            if (!ordering.orders(past.thread, past.time, access.thread)) [[unlikely]]
                rival = past;
    };
    const bool writes = site.event != Event::Load;
    for (uint32_t index = offset >> shift; index < end; ++index) {
        Cell &cell = cells[index];
        if (writes)
            compare(cell.loads);
        if (!site.isAtomic)
            compare(cell.atomicWrites);
        if (!site.isAtomic && writes)
            compare(cell.atomicLoads);
        compare({&cell.store, 1});
        if (site.isAtomic)
            remember(writes ? cell.atomicWrites : cell.atomicLoads, access, ordering);
        else if (writes)
            cell.store = access;
        else
            remember(cell.loads, access, ordering);
    }
    return rival;
}

} // namespace microcuda::check
