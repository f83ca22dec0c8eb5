// Judges what the warps of one resident block tell the checker.
//
// Each access is first tried for the whole warp at once, by tests that may fail a right access but never pass a wrong
// one. Only if those fail are its lanes judged one by one.
#pragma once

#include "libcuda/check/meetings.h"
#include "libcuda/check/regions.h"
#include "libcuda/check/services.h"
#include "libcuda/check/shared_history.h"

namespace microcuda::check {

class BlockChecker {
public:
    // The blocks that follow on `frame` belong to this launch.
    void attach(const McFrame &frame, const McLaunch &launch, const LaunchFacts &facts);

    // See Services::note.
    uint32_t note(const Step &step, const Operands &operands);

    void reportDeadlock() { meetings.reportDeadlock(); }

private:
    // One lane's.
    struct Access {
        const Site &site;
        unsigned thread;
        uint64_t address;
        Origin origin;
    };
    // Where a site last went, rightly, from that origin.
    struct Destination {
        Region *region = nullptr;
        uint64_t origin = Origin::none;
    };

    void noteMeeting(const Step &step, uint64_t qualifier);
    void passOrderOn(const Step &step, uint32_t lanes, bool isBeforeAccess);
    void keepTime();

    bool acceptsWholeWarp(const Step &step, Origin origin);
    bool acceptsGlobal(const Step &step, Origin origin);
    uint32_t judgeLanes(const Step &step, const Operands &operands);
    bool judge(const Access &access);
    bool judgeGlobal(const Access &access);
    void recordShared(const Site &site, unsigned thread, uint64_t address, uint32_t offset, Origin origin);
    bool isDriversOwn(uint64_t address, uint32_t bytes) const;

    uint64_t sharedBytes() const { return uint64_t{facts.staticSharedBytes} + launch->dynamic_shared_bytes; }
    uint64_t sharedOffsetOf(const Site &site, uint64_t address) const;
    uint64_t variableBytes(const Site &site, Origin origin) const;
    Destination &destinationOf(const Site &site) { return destinations[site.index % destinations.size()]; }

    std::string whereabouts(const Access &access) const;
    template <class Remark>
    void report(Kind kind, const Access &access, Remark remark);

    const McFrame *frame = nullptr;
    const McLaunch *launch = nullptr;
    LaunchFacts facts;
    bool hasStarted = false;

    Reporter reporter;
    Ordering ordering;
    Meetings meetings{ordering, reporter};
    SharedHistory history;
    std::array<Destination, 256> destinations;
};

} // namespace microcuda::check
