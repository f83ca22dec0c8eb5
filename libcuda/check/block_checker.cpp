#include "libcuda/check/block_checker.h"

#include "libcuda/cpu/fault.h"

#include <fmt/core.h>

#include <cstring>

namespace microcuda::check {
namespace {

constexpr uint64_t noBlock = UINT64_MAX;

template <class Body>
void forEachLane(uint32_t lanes, Body body) {
    for (; lanes != 0; lanes &= lanes - 1)
        body(static_cast<unsigned>(std::countr_zero(lanes)));
}

std::string coordinates(uint64_t index, McDim3 shape) {
    return fmt::format("[{},{},{}]", index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y);
}

std::string actionOf(const Site &site) {
    const char *verb = site.event == Event::Load ? "load" : site.event == Event::Store ? "store" : "update";
    return fmt::format("{}-byte {}{}", site.bytes, site.isAtomic ? "atomic " : "", verb);
}

std::string offsetInto(uint64_t address, uint64_t start, std::string_view what) {
    return fmt::format("at offset {} of the {}", static_cast<int64_t>(address - start), what);
}

// Whether every access of the site, at any of the addresses, is aligned and within `size` bytes from `start`.
// With no comparison in the loop, it vectorises for any CPU.
bool allFit(std::span<const uint64_t> addresses, const Site &site, uint64_t start, uint64_t size) {
    if (size < site.bytes)
        return false;
    const uint64_t last = start + size - site.bytes;
    uint64_t signs = 0;
    uint64_t bits = 0;
    for (const uint64_t address : addresses) {
        signs |= (address - start) | (last - address);
        bits |= address;
    }
    return static_cast<int64_t>(signs) >= 0 && (bits & (site.alignment - 1)) == 0;
}

bool areConsecutive(std::span<const uint64_t> addresses, uint32_t bytes) {
    uint64_t differences = 0;
    for (size_t lane = 1; lane < addresses.size(); ++lane)
        differences |= addresses[lane] - addresses[lane - 1] - bytes;
    return differences == 0;
}

// Gives false if the access reads a byte that was never written.
bool touch(uint8_t *flags, size_t bytes, Event event) {
    if (event != Event::Store)
        return !std::memchr(flags, 0, bytes);
    std::memset(flags, 1, bytes);
    return true;
}

// An exception must not unwind through generated code.
template <class Body>
auto orAbandon(Body body) {
    try {
        return body();
    } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): the jump below must not leave a handler
    }
    cpu::abandonKernel(ErrorCode::OutOfMemory, "could not be checked for want of memory");
}

} // namespace

template <class Detail>
void BlockChecker::reportThread(Kind kind, const Site &site, unsigned thread, Detail detail) const {
    report(kind, facts.kernel, site, [&] {
        return fmt::format("block {}, thread {}: {}", coordinates(block, launch->grid),
                           coordinates(thread, launch->block), detail());
    });
}

template <class Detail>
void BlockChecker::reportAccess(Kind kind, const Site &site, unsigned thread, uint64_t address, Detail detail) const {
    constexpr const char *spaces[] = {"", "shared ", "local "};
    reportThread(kind, site, thread, [&] {
        return fmt::format("{} of {}address {:#x}, {}", actionOf(site), spaces[static_cast<size_t>(site.space)],
                           address, detail());
    });
}

void BlockChecker::attach(const McFrame &frame, const McLaunch &launch, const LaunchFacts &facts) {
    this->frame = &frame;
    this->launch = &launch;
    this->facts = facts;
    block = noBlock;
}

uint32_t BlockChecker::note(const Site &site, uint32_t firstThread, uint32_t lanes, std::span<const uint64_t> values,
                            uint64_t scalar) {
    const Step step = {site, firstThread, lanes, values, scalar};
    switch (site.event) {
    case Event::Load:
    case Event::Store:
    case Event::Update:
        return acceptsWholeWarp(step) ? lanes : access(step);
    case Event::Start:
        startBlock(scalar);
        break;
    case Event::ReachBarrier:
        reachBarrier(step);
        break;
    case Event::LeaveBarrier:
        leaveBarrier(step);
        break;
    case Event::Release:
        if (scalar != atomicChannel)
            lastWait = {&site, 0, firstThread + std::countr_zero(lanes)};
        ordering.release(firstThread / McWarpSize, scalar);
        break;
    case Event::Acquire:
        ordering.acquire(firstThread / McWarpSize, scalar);
        break;
    case Event::ReachWarpGroup:
        checkMembers(step);
        break;
    case Event::LeaveWarpSync:
        leaveWarpSync(step);
        break;
    }
    return lanes;
}

void BlockChecker::startBlock(uint64_t index) {
    if (std::exchange(block, index) == index)
        return;
    if (ordering.now() > UINT32_MAX / 2) {
        ordering = {};
        history = {};
    }
    ordering.syncBlock();
    history.startBlock(sharedBytes(), ordering.now());
    arrived = released = {};
    firstArrival = lastWait = {};
}

void BlockChecker::reachBarrier(const Step &step) {
    arrived[step.firstThread / McWarpSize] |= step.lanes;
    const unsigned thread = step.firstThread + std::countr_zero(step.lanes);
    lastWait = {&step.site, 0, thread};
    if (!firstArrival.site)
        firstArrival = lastWait;
    if (firstArrival.site == &step.site || step.site.mayDiverge || firstArrival.site->mayDiverge)
        return;
    reportThread(Kind::DivergentBarrier, step.site, thread, [&] {
        return fmt::format("waits here, while thread {} waits at the barrier at {}",
                           coordinates(firstArrival.thread, launch->block), placeOf(*firstArrival.site));
    });
}

// The first lanes to leave show that all have arrived.
void BlockChecker::leaveBarrier(const Step &step) {
    const unsigned warp = step.firstThread / McWarpSize;
    if ((released[warp] & step.lanes) == 0) {
        released = std::exchange(arrived, {});
        firstArrival = {};
        ordering.syncBlock();
    }
    released[warp] &= ~step.lanes;
}

void BlockChecker::checkMembers(const Step &step) {
    lastWait = {&step.site, 0, step.firstThread + std::countr_zero(step.lanes)};
    forEachLane(step.values.size() == 1 ? step.lanes & ~step.values[0] : step.lanes, [&](unsigned lane) {
        if ((step.valueOf(lane) >> lane & 1) == 0)
            reportThread(Kind::DivergentBarrier, step.site, step.firstThread + lane, [&] {
                return fmt::format("the mask {:#010x} leaves out its caller, lane {}", step.valueOf(lane), lane);
            });
    });
}

void BlockChecker::leaveWarpSync(const Step &step) {
    for (uint32_t rest = step.lanes; rest != 0;) {
        const auto members = static_cast<uint32_t>(step.valueOf(std::countr_zero(rest)));
        ordering.syncLanes(step.firstThread / McWarpSize, members);
        rest &= (rest - 1) & ~members;
    }
}

void BlockChecker::reportDeadlock() const {
    if (!lastWait.site)
        return;
    reportThread(Kind::DivergentBarrier, *lastWait.site, lastWait.thread, [&] {
        const bool isElsewhere = firstArrival.site && firstArrival.site != lastWait.site;
        return "the block is deadlocked, and this is the last wait that it reached" +
               (isElsewhere ? "; other threads wait at " + placeOf(*firstArrival.site) : "");
    });
}

uint64_t BlockChecker::variableBytes(const Site &site) const {
    return site.variableBytes == Site::dynamicShared ? launch->dynamic_shared_bytes : site.variableBytes;
}

Region *&BlockChecker::lastRegionOf(const Site &site) {
    return lastRegions[reinterpret_cast<uintptr_t>(&site) / sizeof(Site) % lastRegions.size()];
}

// The usual case, in which all lanes stay within one variable or allocation. False leaves the judgement to access().
bool BlockChecker::acceptsWholeWarp(const Step &step) {
    const Site &site = step.site;
    if (site.variableBytes != Site::unknownVariable) {
        if (!allFit(step.values, site, step.scalar, variableBytes(site)))
            return false;
        if (site.space != Space::Shared)
            return true;
        // Of many lanes that load one address in turn, the history would keep two.
        uint64_t previous = UINT64_MAX;
        unsigned repeats = 0;
        forEachLane(step.lanes, [&](unsigned lane) {
            const uint64_t offset = step.valueOf(lane);
            repeats = std::exchange(previous, offset) == offset ? repeats + 1 : 0;
            if (repeats < 2 || site.event != Event::Load)
                recordShared(site, step.firstThread + lane, offset);
        });
        return true;
    }

    const Region *region = site.space == Space::Generic ? lastRegionOf(site) : nullptr;
    if (!region || region->freed <= facts.moment || !allFit(step.values, site, region->start, region->size))
        return false;
    uint8_t *flags = region->written.load(std::memory_order_relaxed);
    if (!flags)
        return true;
    const auto touchAt = [&](uint64_t address, size_t bytes) {
        return touch(flags + (address - region->start), bytes, site.event);
    };
    if (areConsecutive(step.values, site.bytes))
        return touchAt(step.values[0], step.values.size() * site.bytes);
    return std::ranges::all_of(step.values, [&](uint64_t address) { return touchAt(address, site.bytes); });
}

uint32_t BlockChecker::access(const Step &step) {
    uint32_t allowed = 0;
    forEachLane(step.lanes, [&](unsigned lane) {
        if (accessByLane(step, step.firstThread + lane, step.valueOf(lane)))
            allowed |= 1U << lane;
    });
    return allowed;
}

bool BlockChecker::staysInVariable(const Step &step, unsigned thread, uint64_t address) const {
    const Site &site = step.site;
    const uint64_t size = variableBytes(site);
    // Offsets in a window wrap at 32 bits.
    const uint64_t offset =
        site.space == Space::Generic ? address - step.scalar : static_cast<int32_t>(address - step.scalar);
    if (offset < size && site.bytes <= size - offset)
        return true;
    reportAccess(Kind::OutOfBounds, site, thread, address, [&] {
        const std::string_view name = site.variable();
        return offsetInto(
            offset, 0,
            fmt::format("{}-byte {}variable{}{}", size, name.empty() ? "local " : "", name.empty() ? "" : " ", name));
    });
    return false;
}

bool BlockChecker::accessByLane(const Step &step, unsigned thread, uint64_t address) {
    const Site &site = step.site;
    const bool hasVariable = site.variableBytes != Site::unknownVariable;
    const bool isAligned = address % site.alignment == 0;
    if (!isAligned)
        reportAccess(Kind::Misaligned, site, thread, address, [&] {
            const Region *region = site.space == Space::Generic ? regionNear(address) : nullptr;
            return fmt::format("which is no multiple of {}{}", site.alignment,
                               region && region->holds(address, 1)
                                   ? ", " + offsetInto(address, region->start, region->describe())
                                   : "");
        });
    if ((hasVariable && !staysInVariable(step, thread, address)) || !isAligned)
        return false;

    const uint64_t windowOffset = address - reinterpret_cast<uintptr_t>(frame->shared);
    if (site.space == Space::Generic && windowOffset >= McSharedWindowBytes)
        return hasVariable || isDriversOwn(address, site.bytes) || accessGlobal(site, thread, address);

    const bool isLocal = site.space == Space::Local;
    const uint64_t offset = site.space == Space::Generic ? windowOffset : address;
    const uint64_t size = isLocal ? launch->local_bytes : sharedBytes();
    if (offset + site.bytes > size) {
        reportAccess(Kind::OutOfBounds, site, thread, address, [&] {
            return offsetInto(offset, 0, fmt::format("{} bytes of {} memory", size, isLocal ? "local" : "shared"));
        });
        return false;
    }
    if (!isLocal)
        recordShared(site, thread, offset);
    return true;
}

// Generic addresses also reach local memory, the parameters, and the barrier of a cooperative grid.
bool BlockChecker::isDriversOwn(uint64_t address, uint32_t bytes) const {
    const auto within = [&](uint64_t start, uint64_t size) {
        return address - start < size && address - start + bytes <= size;
    };
    const uint64_t warps = ((launch->block.x * launch->block.y * launch->block.z) + McWarpSize - 1) / McWarpSize;
    const uint64_t gridBarrier = uint64_t{launch->environment[1]} << 32 | launch->environment[2];
    return within(reinterpret_cast<uintptr_t>(frame->local), warps * McWarpSize * launch->local_bytes) ||
           within(reinterpret_cast<uintptr_t>(launch->params), facts.parameterBytes) ||
           (gridBarrier != 0 && within(gridBarrier, 2 * sizeof(uint32_t)));
}

bool BlockChecker::accessGlobal(const Site &site, unsigned thread, uint64_t address) {
    Region *&region = lastRegionOf(site);
    if (!region || !region->holds(address, site.bytes) || region->freed <= facts.moment)
        region = regionNear(address);
    const auto complain = [&](Kind kind, std::string_view remark) {
        reportAccess(kind, site, thread, address, [&] {
            constexpr uint64_t furthestNamed = uint64_t{1} << 32;
            if (!region || address - region->start + furthestNamed > region->size + (2 * furthestNamed))
                return std::string("far from any allocation");
            return offsetInto(address, region->start, region->describe()) + std::string(remark);
        });
    };
    if (!region || !region->holds(address, site.bytes)) {
        complain(Kind::OutOfBounds, "");
        return false;
    }
    if (region->freed <= facts.moment) {
        complain(Kind::UseAfterFree, ", which was freed");
        return false;
    }
    if (uint8_t *flags = region->written; flags && !touch(flags + (address - region->start), site.bytes, site.event))
        complain(Kind::Uninitialised, ", where nothing was written");
    return true;
}

inline void BlockChecker::recordShared(const Site &site, unsigned thread, uint32_t offset) {
    const SharedHistory::Verdict verdict = history.record(site, thread, offset, ordering);
    const auto where = [&] {
        return site.variable().empty() ? "in shared memory" : fmt::format("in {}", site.variable());
    };
    if (verdict.isUnwritten) [[unlikely]]
        reportAccess(Kind::Uninitialised, site, thread, offset,
                     [&] { return where() + ", where nothing was written"; });
    if (verdict.rival.site) [[unlikely]]
        reportAccess(Kind::Race, site, thread, offset, [&] {
            return fmt::format("{}, with no barrier since the {} by thread {} at {}", where(),
                               actionOf(*verdict.rival.site), coordinates(verdict.rival.thread, launch->block),
                               placeOf(*verdict.rival.site));
        });
}

const McServices *checkedServices(const McServices &common) {
    static const McServices plain = common;
    static const Services services = [] {
        Services services = {plain, nullptr};
        services.note = [](McFrame *frame, const Site *site, uint32_t firstThread, uint32_t lanes,
                           const uint64_t *values, uint32_t isUniform, uint64_t scalar) {
            BlockChecker &checker = *static_cast<CheckedFrame *>(frame)->checker;
            const std::span row(values, isUniform != 0 ? 1 : McWarpSize);
            return lanes == 0 ? 0 : orAbandon([&] { return checker.note(*site, firstThread, lanes, row, scalar); });
        };
        services.common.allocate = [](McFrame *frame, uint64_t bytes) {
            void *start = plain.allocate(frame, bytes);
            if (start)
                orAbandon([&] { addRegion(reinterpret_cast<uintptr_t>(start), bytes, Region::Kind::Heap); });
            return start;
        };
        services.common.release = [](McFrame *frame, void *start) {
            freeRegion(reinterpret_cast<uintptr_t>(start), 0);
            plain.release(frame, start);
        };
        return services;
    }();
    return &services.common;
}

} // namespace microcuda::check
