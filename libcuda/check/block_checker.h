// Judges what the warps of one resident block tell the checker.
#pragma once

#include "libcuda/check/findings.h"
#include "libcuda/check/regions.h"
#include "libcuda/check/shared_history.h"

#include <memory>
#include <span>

namespace microcuda::check {

// What the checker knows of a launch, beyond McLaunch.
struct LaunchFacts {
    std::string_view kernel;
    size_t parameterBytes = 0;
    uint32_t staticSharedBytes = 0;
    Moment moment = 0;
};

class BlockChecker {
public:
    // The blocks that follow on `frame` belong to this launch.
    void attach(const McFrame &frame, const McLaunch &launch, const LaunchFacts &facts);

    // See Services::note.
    uint32_t note(const Site &site, uint32_t firstThread, uint32_t lanes, std::span<const uint64_t> values,
                  uint64_t scalar);

    void reportDeadlock() const;

private:
    // One instruction, as a warp runs it.
    struct Step {
        uint64_t valueOf(unsigned lane) const { return values[lane & (values.size() - 1)]; }

        const Site &site;
        uint32_t firstThread, lanes;
        std::span<const uint64_t> values;
        uint64_t scalar;
    };
    using WarpMasks = std::array<uint32_t, McWarpSize>;

    void startBlock(uint64_t index);
    void reachBarrier(const Step &step);
    void leaveBarrier(const Step &step);
    void checkMembers(const Step &step);
    void leaveWarpSync(const Step &step);

    uint32_t access(const Step &step);
    bool acceptsWholeWarp(const Step &step);
    bool accessByLane(const Step &step, unsigned thread, uint64_t address);
    bool staysInVariable(const Step &step, unsigned thread, uint64_t address) const;
    bool accessGlobal(const Site &site, unsigned thread, uint64_t address);
    void recordShared(const Site &site, unsigned thread, uint32_t offset);
    bool isDriversOwn(uint64_t address, uint32_t bytes) const;

    uint64_t sharedBytes() const { return uint64_t{facts.staticSharedBytes} + launch->dynamic_shared_bytes; }
    uint64_t variableBytes(const Site &site) const;
    Region *&lastRegionOf(const Site &site);

    template <class Detail>
    void reportThread(Kind kind, const Site &site, unsigned thread, Detail detail) const;
    template <class Detail>
    void reportAccess(Kind kind, const Site &site, unsigned thread, uint64_t address, Detail detail) const;

    const McFrame *frame = nullptr;
    const McLaunch *launch = nullptr;
    LaunchFacts facts;
    uint64_t block = 0;

    Ordering ordering;
    SharedHistory history;
    std::array<Region *, 256> lastRegions = {};
    WarpMasks arrived = {}, released = {}; // at the whole block's barrier
    PastAccess firstArrival, lastWait;
};

// Under the checker, every frame is one of these.
struct CheckedFrame : McFrame {
    std::unique_ptr<BlockChecker> checker;
};

// `common`, with the checker behind it.
const McServices *checkedServices(const McServices &common);

} // namespace microcuda::check
