// The latest accesses to each part of a block's shared memory, for finding races and reads of what was never written.
#pragma once

#include "libcuda/check/ordering.h"

#include <vector>

namespace microcuda::check {

struct PastAccess {
    const Site *site = nullptr;
    Time time = 0;
    uint32_t thread = 0;
};

class SharedHistory {
public:
    struct Verdict {
        PastAccess rival; // has a site if the access races with it
        bool isUnwritten = false;
    };

    // Forgets all earlier accesses, in constant time.
    void startBlock(size_t bytes, Time now) {
        blockStart = now;
        cells.resize(std::max(cells.size(), (bytes >> shift) + 1));
    }

    Verdict record(const Site &site, unsigned thread, uint32_t offset, const Ordering &ordering) {
        if (shift != 0 && (site.bytes | offset) % wordBytes != 0)
            splitWords();
        const PastAccess access = {&site, ordering.now(), thread};
        Verdict verdict;
        const auto compare = [&](const Pair &pair) {
            for (const PastAccess &past : pair)
                if (!ordering.orders(past.thread, past.time, thread) && !(site.isAtomic && past.site->isAtomic))
                    verdict.rival = past;
        };
        for (uint32_t index = offset >> shift; index < (offset + site.bytes) >> shift; ++index) {
            Cell &cell = cells[index];
            verdict.isUnwritten |= site.event != Event::Store && cell.writes[0].time < blockStart;
            compare(cell.writes);
            if (site.event != Event::Load)
                compare(cell.reads);
            remember(site.event == Event::Load ? cell.reads : cell.writes, access, ordering);
        }
        return verdict;
    }

private:
    static constexpr unsigned wordBytes = 4;

    using Pair = std::array<PastAccess, 2>; // the latest, and one by another thread
    struct Cell {
        Pair writes, reads;
    };

    // An access by another warp is the better one to keep, since fewer things order it.
    static void remember(Pair &pair, const PastAccess &access, const Ordering &ordering) {
        const auto warpOf = [](const PastAccess &past) { return past.thread / McWarpSize; };
        if (pair[0].thread != access.thread && (warpOf(pair[0]) != warpOf(access) ||
                                                warpOf(pair[1]) == warpOf(access) || ordering.isSettled(pair[1].time)))
            pair[1] = pair[0];
        pair[0] = access;
    }

    // A cell stands for a word until an access is narrower than that.
    void splitWords() {
        std::vector<Cell> bytes(cells.size() * wordBytes);
        for (size_t index = 0; index < bytes.size(); ++index)
            bytes[index] = cells[index / wordBytes];
        cells = std::move(bytes);
        shift = 0;
    }

    std::vector<Cell> cells;
    unsigned shift = std::countr_zero(wordBytes);
    Time blockStart = 0;
};

} // namespace microcuda::check
