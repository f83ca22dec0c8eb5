// What has happened to a block's shared memory, for finding races and reads of what was never written.
//
// The precise record has a cell for each word, with the latest accesses of each kind. Keeping it costs work for every
// lane, and most kernels do not need it: between two barriers they either read a byte or write it once. So an access
// is first screened against three bits for each byte, a span at a time. One that passes is only logged. The log is
// entered into the cells when an access fails the screening, and is dropped at the block's next barrier.
#pragma once

#include "libcuda/check/ordering.h"

#include <optional>

namespace microcuda::check {

struct PastAccess {
    Time time = 0;
    uint32_t site : Site::indexBits = 0;
    uint32_t thread : 32 - Site::indexBits = 0;
};

class SharedHistory {
public:
    struct Verdict {
        std::optional<PastAccess> rival; // what the access races with
        uint32_t unwritten = 0;          // a bit for each byte that it reads, and that nothing has written
    };

    void startBlock(size_t bytes);
    // All accesses so far are ordered before all later ones.
    void settle();
    void forget();

    // Takes in the accesses of `step` and gives true, if they surely are right. They must be in bounds.
    bool screen(const Step &step, const Ordering &ordering);
    // Takes in one lane's access.
    Verdict record(const Site &site, unsigned thread, uint32_t offset, const Ordering &ordering);

private:
    struct Bits {
        uint64_t written = 0;            // since the block started
        uint64_t stored = 0, loaded = 0; // since its last barrier; these may have too many bits
    };
    using Pair = std::array<PastAccess, 2>; // the latest, and one by another thread
    struct Cell {
        PastAccess store;
        Pair loads, atomicWrites, atomicLoads;
    };
    struct Logged {
        Step step; // its `bases` are the ones below
        std::array<uint64_t, 4> bases;
        Time time;
        bool isExclusive; // each lane was the first to touch its bytes
    };

    template <class Visit>
    bool allBits(uint32_t offset, uint32_t bytes, Visit visit);
    bool screenLoad(const Step &step, uint32_t slack, bool &isFirst);
    bool screenStore(const Step &step);
    bool rewritesLastLoad(const Step &step) const;
    void enterLog(const Ordering &ordering);
    std::optional<PastAccess> enter(const Site &site, PastAccess access, uint32_t offset, const Ordering &ordering);

    std::vector<Bits> bits;
    std::vector<Logged> log;
    std::vector<Cell> cells;
    uint32_t cellBytes = 4; // until an access is narrower
};

} // namespace microcuda::check
