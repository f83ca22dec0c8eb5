#include "libcuda/check/block_checker.h"

#include "support/cxx_name.h"

#include <fmt/core.h>

#include <cstring>
#include <utility>

namespace microcuda::check {
namespace {

// The end of the shared window, which %reserved_smem_offset_begin names. Cooperative groups keep their scratch there.
constexpr uint64_t reservedSharedStart = McSharedWindowBytes - 1024;

bool isWithin(uint64_t address, uint64_t bytes, uint64_t start, uint64_t size) {
    return address - start < size && bytes <= size - (address - start);
}

std::string actionOf(const Site &site) {
    const char *verb = site.event == Event::Load ? "load" : site.event == Event::Store ? "store" : "update";
    return fmt::format("{}-byte {}{}", site.bytes, site.isAtomic ? "atomic " : "", verb);
}

std::string offsetInto(uint64_t address, uint64_t start, std::string_view what) {
    return fmt::format("at offset {} of the {}", static_cast<int64_t>(address - start), what);
}

} // namespace

void BlockChecker::attach(const McFrame &frame, const McLaunch &launch, const LaunchFacts &facts) {
    this->frame = &frame;
    this->launch = &launch;
    if (std::exchange(this->facts, facts).moment != facts.moment)
        reporter.attach(facts.kernel, launch);
    hasStarted = false;
}

uint32_t BlockChecker::note(const Step &step, const Operands &operands) {
    if (step.site->event > Event::Update) {
        noteMeeting(step, operands.qualifiers[step.pattern->qualifiersVary != 0 ? step.leader() : 0]);
        return step.lanes;
    }
    const uint64_t origin = operands.qualifiers[0];
    const bool hasOneOrigin =
        step.pattern->qualifiersVary == 0 || std::ranges::count(operands.qualifiers, origin) == McWarpSize;
    if (step.site->isAtomic)
        passOrderOn(step, step.lanes, /*isBeforeAccess=*/true);
    const uint32_t allowed = hasOneOrigin && acceptsWholeWarp(step, {origin}) ? step.lanes : judgeLanes(step, operands);
    if (step.site->isAtomic)
        passOrderOn(step, allowed, /*isBeforeAccess=*/false);
    return allowed;
}

void BlockChecker::keepTime() {
    if (!ordering.isRunningOut())
        return;
    ordering = {};
    history.forget();
}

void BlockChecker::noteMeeting(const Step &step, uint64_t qualifier) {
    keepTime();
    switch (step.site->event) {
    case Event::Start: // each warp says so
        if (std::exchange(hasStarted, true) && reporter.block == step.valueOf(step.leader()))
            break;
        reporter.block = step.valueOf(step.leader());
        ordering.syncBlock();
        history.startBlock(sharedBytes());
        meetings.startBlock(launch->block.x * launch->block.y * launch->block.z);
        break;
    case Event::Fence:
        ordering.fence(step.warp());
        break;
    case Event::LeaveBarrier:
        if (meetings.leaveBarrier(step, qualifier))
            history.settle();
        break;
    case Event::WaitAtCollective:
        meetings.reachCollective(step);
        break;
    case Event::LeaveWarpSync:
        meetings.leaveWarpSync(step);
        break;
    default:
        meetings.reachBarrier(step, qualifier);
    }
}

// An atomic access acquires before it happens, and releases afterwards.
void BlockChecker::passOrderOn(const Step &step, uint32_t lanes, bool isBeforeAccess) {
    const Site &site = *step.site;
    if (site.event == (isBeforeAccess ? Event::Store : Event::Load) || sharedBytes() == 0 ||
        (!ordering.hasNews() && (isBeforeAccess || !site.releases)))
        return;
    keepTime();
    const auto pass = isBeforeAccess ? (site.acquires ? &Ordering::acquire : &Ordering::readRelaxed)
                                     : (site.releases ? &Ordering::release : &Ordering::writeRelaxed);
    unsigned previous = 0;
    forEachLane(lanes, [&](unsigned lane) {
        const unsigned channel = Ordering::channelOfAddress(sharedOffsetOf(site, step.valueOf(lane)));
        if (std::exchange(previous, channel) != channel)
            (ordering.*pass)(step.warp(), channel);
    });
}

// At least McSharedWindowBytes, for a generic address that is not in shared memory.
uint64_t BlockChecker::sharedOffsetOf(const Site &site, uint64_t address) const {
    return site.space == Space::Generic ? address - reinterpret_cast<uintptr_t>(frame->shared) : address;
}

uint64_t BlockChecker::variableBytes(const Site &site, Origin origin) const {
    const uint64_t bytes = site.catalogue().variables()[origin.variable()].bytes;
    return bytes != 0 ? bytes : launch->dynamic_shared_bytes;
}

inline bool BlockChecker::acceptsWholeWarp(const Step &step, Origin origin) {
    const Site &site = *step.site;
    const bool hasVariable = origin.variable() != 0;
    if (hasVariable && !step.surelyFits(origin.pointer(), variableBytes(site, origin)))
        return false;
    if (site.space == Space::Local)
        return hasVariable || step.surelyFits(0, launch->local_bytes);
    if (site.space == Space::Generic)
        return hasVariable ? sharedOffsetOf(site, origin.pointer()) >= McSharedWindowBytes
                           : acceptsGlobal(step, origin);

    if ((!hasVariable || origin.pointer() >= sharedBytes()) && !step.surelyFits(0, sharedBytes()))
        return false;
    if (!history.screen(step, ordering))
        forEachLane(step.lanes, [&](unsigned lane) {
            recordShared(site, step.firstThread + lane, step.valueOf(lane), step.valueOf(lane), origin);
        });
    return true;
}

inline bool BlockChecker::acceptsGlobal(const Step &step, Origin origin) {
    const auto [region, knownOrigin] = destinationOf(*step.site);
    if (!region || (origin.bits != knownOrigin && !region->isPointedAtBy(origin.bits)) ||
        region->isFreedAt(facts.moment) || !step.surelyFits(region->start, region->size))
        return false;
    uint8_t *flags = region->written.load(std::memory_order_relaxed);
    return !flags || step.allSpans(0, [&](uint64_t address, uint32_t bytes) {
        uint8_t *first = flags + (address - region->start);
        return step.site->event == Event::Store ? std::memset(first, 1, bytes) != nullptr
                                                : !std::memchr(first, 0, bytes);
    });
}

[[gnu::noinline]] uint32_t BlockChecker::judgeLanes(const Step &step, const Operands &operands) {
    uint32_t allowed = 0;
    forEachLane(step.lanes, [&](unsigned lane) {
        const uint64_t value = step.valueOf(lane);
        const uint64_t address = step.site->space == Space::Generic ? value : static_cast<int32_t>(value);
        const Origin origin = {operands.qualifiers[step.pattern->qualifiersVary != 0 ? lane : 0]};
        if (judge({*step.site, step.firstThread + lane, address, origin}))
            allowed |= 1U << lane;
    });
    return allowed;
}

// Says what the address lies in, or should.
std::string BlockChecker::whereabouts(const Access &access) const {
    const auto &[site, thread, address, origin] = access;
    if (origin.variable() != 0) {
        const Catalogue &catalogue = site.catalogue();
        const Variable &variable = catalogue.variables()[origin.variable()];
        return offsetInto(address, origin.pointer(),
                          fmt::format("{}-byte {}{} variable {}", variableBytes(site, origin),
                                      variable.bytes == 0 ? "dynamic " : "", catalogue.text(variable.space),
                                      CxxName(catalogue.text(variable.name)).name));
    }
    if (site.space == Space::Local)
        return offsetInto(address, 0, fmt::format("{} bytes of local memory", launch->local_bytes));
    if (site.space == Space::Shared || sharedOffsetOf(site, address) < McSharedWindowBytes)
        return offsetInto(sharedOffsetOf(site, address), 0, fmt::format("{} bytes of shared memory", sharedBytes()));

    constexpr uint64_t furthestNamed = uint64_t{1} << 32;
    const Region *nearest = regionNear(address);
    if (nearest && address - nearest->start + furthestNamed > nearest->size + (2 * furthestNamed))
        nearest = nullptr;
    const Region *home = nearest ? nearest->strayedFrom(origin.bits) : regionPointedAtBy(origin.bits);
    if (!home)
        return nearest ? offsetInto(address, nearest->start, nearest->describe()) : "far from any allocation";
    return offsetInto(address, home->start, home->describe()) +
           (nearest && nearest->holds(address, 1) ? ", which is in the " + nearest->describe() : "");
}

template <class Remark>
void BlockChecker::report(Kind kind, const Access &access, Remark remark) {
    constexpr const char *spaces[] = {"", "shared ", "local "};
    reporter.report(kind, access.site, access.thread, [&] {
        const Space space = access.site.space;
        return fmt::format("{} of {}address {:#x}, {}{}", actionOf(access.site), spaces[static_cast<size_t>(space)],
                           space == Space::Generic ? access.address : static_cast<uint32_t>(access.address),
                           whereabouts(access), remark());
    });
}

bool BlockChecker::judge(const Access &access) {
    const auto &[site, thread, address, origin] = access;
    const auto refuse = [&] {
        report(Kind::OutOfBounds, access, [] { return ""; });
        return false;
    };
    const bool isAligned = address % site.alignment == 0;
    if (!isAligned)
        report(Kind::Misaligned, access, [&] { return fmt::format("; it is no multiple of {}", site.alignment); });
    const bool hasVariable = origin.variable() != 0;
    if (hasVariable && !isWithin(address, site.bytes, origin.pointer(), variableBytes(site, origin)))
        return refuse();
    if (site.space == Space::Local)
        return (isWithin(address, site.bytes, 0, launch->local_bytes) || refuse()) && isAligned;

    const uint64_t offset = sharedOffsetOf(site, address);
    if (site.space == Space::Generic && offset >= McSharedWindowBytes)
        return (hasVariable || isDriversOwn(address, site.bytes) || judgeGlobal(access)) && isAligned;
    if (isWithin(offset, site.bytes, reservedSharedStart, McSharedWindowBytes - reservedSharedStart))
        return isAligned;
    if (!isWithin(offset, site.bytes, 0, sharedBytes()))
        return refuse();
    if (isAligned)
        recordShared(site, thread, address, offset, origin);
    return isAligned;
}

// Generic addresses also reach local memory, the parameters, and the barrier of a cooperative grid.
bool BlockChecker::isDriversOwn(uint64_t address, uint32_t bytes) const {
    const uint64_t warps = ((launch->block.x * launch->block.y * launch->block.z) + McWarpSize - 1) / McWarpSize;
    const uint64_t gridBarrier = uint64_t{launch->environment[1]} << 32 | launch->environment[2];
    return isWithin(address, bytes, reinterpret_cast<uintptr_t>(frame->local),
                    warps * McWarpSize * launch->local_bytes) ||
           isWithin(address, bytes, reinterpret_cast<uintptr_t>(launch->params), facts.parameterBytes) ||
           (gridBarrier != 0 && isWithin(address, bytes, gridBarrier, 2 * sizeof(uint32_t)));
}

bool BlockChecker::judgeGlobal(const Access &access) {
    const auto &[site, thread, address, origin] = access;
    Destination &last = destinationOf(site);
    Region *region = last.region;
    if (!region || !region->holds(address, site.bytes) || region->isFreedAt(facts.moment))
        region = regionNear(address);
    const bool isKnown = region == last.region && origin.bits == last.origin;
    if (!region || !region->holds(address, site.bytes) || (!isKnown && region->strayedFrom(origin.bits))) {
        report(Kind::OutOfBounds, access, [] { return ""; });
        return false;
    }
    if (region->isFreedAt(facts.moment)) {
        report(Kind::UseAfterFree, access, [] { return ", which was freed"; });
        return false;
    }
    last = {region, origin.bits};

    uint8_t *flags = region->written;
    if (!flags || address % site.alignment != 0)
        return true;
    flags += address - region->start;
    if (site.event != Event::Store && std::memchr(flags, 0, site.bytes))
        report(Kind::Uninitialised, access, [] { return ", where nothing was written"; });
    if (site.event != Event::Load)
        std::memset(flags, 1, site.bytes);
    return true;
}

// Both kinds of fault let the access go on, since without it a loop that waits for a flag or a counter would never end.
void BlockChecker::recordShared(const Site &site, unsigned thread, uint64_t address, uint32_t offset, Origin origin) {
    const SharedHistory::Verdict verdict = history.record(site, thread, offset, ordering);
    if (verdict.unwritten != 0) [[unlikely]] {
        report(Kind::Uninitialised, {site, thread, address, origin}, [] { return ", where nothing was written"; });
        // What an earlier block left there is not read.
        forEachLane(verdict.unwritten, [&](unsigned byte) { frame->shared[offset + byte] = 0; });
    }
    if (verdict.rival) [[unlikely]]
        report(Kind::Race, {site, thread, address, origin}, [&] {
            const Site &other = site.catalogue().sites()[verdict.rival->site];
            return fmt::format("; nothing orders it after the {} by {} at {}", actionOf(other),
                               reporter.nameOf(verdict.rival->thread), placeOf(other));
        });
}

} // namespace microcuda::check
