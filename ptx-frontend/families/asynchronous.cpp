// cp.async and the mbarrier objects that track it (manual 9.7.9.25 and 9.7.13.15).
//
// A copy is done at once, which is one of the schedules that the manual allows; so there is never one to wait for.
// An mbarrier is a word of shared memory that is updated atomically. A thread that waits for it polls in its own loop,
// as it does on the hardware before sm_90.
#include "ptx-frontend/lowering/memory_access.h"

#include <llvm/Support/AtomicOrdering.h>

#include <array>

namespace microcuda::ptx {
namespace {

// The word holds the pending arrivals, the arrivals expected in the next phase, and the parity of the phase.
constexpr unsigned countBits = 20;
constexpr uint64_t countMask = (1 << countBits) - 1;
constexpr unsigned expectedPosition = 32;
constexpr uint64_t phaseBit = uint64_t{1} << 63;

// `counts` has the layout of the word, and is taken off it.
Value arrive(Value old, Value counts) {
    const Value word = old - counts;
    return select((word & countMask) == 0, (word ^ phaseBit) | (word >> expectedPosition & countMask), word);
}

Value arriveOn(Emitter &op, Value counts) { return updateAtomically(op, op.address("addr"), counts, "arrive", arrive); }

void lowerInit(Emitter &op) {
    const Value count = op["count"].to(b64) & countMask;
    op.store(count | count << expectedPosition, op.address("addr"));
}

void lowerArrive(Emitter &op) {
    const Value count = op.given("count") ? op["count"].to(b64) : op.constant(b64, 1);
    op.write("state", arriveOn(op, op.has("arrive_drop") ? count | count << expectedPosition : count));
}

// Without .noinc, the copies' arrival cancels the count that this instruction adds.
void lowerCopyArrive(Emitter &op) {
    if (op.has("noinc"))
        arriveOn(op, op.constant(b64, 1));
}

void lowerTestWait(Emitter &op) {
    const Value awaited = op.has("parity") ? op["state"].to(b64) << 63 : op["state"];
    const Value word = loadAtomically(op, b64, op.address("addr"), llvm::AtomicOrdering::Acquire);
    op.write("done", ((word ^ awaited) & phaseBit) != 0);
}

void lowerPendingCount(Emitter &op) { op.write("count", (op["state"] & countMask).to(u32)); }
void lowerNothing(Emitter &) {}

// Reads only the first `srcsize` bytes, since the rest may not be mapped, and fills up with zeros.
void lowerCopy(Emitter &op) {
    const auto size = static_cast<unsigned>(*op.immediate("size"));
    const Pointer destination = op.address("dst", StateSpace::Shared);
    const Pointer source = op.address("src", StateSpace::Global);
    const auto copy = [&](Type type, Value offset) {
        op.store(op.load(type, op.advance(source, offset)), op.advance(destination, offset));
    };
    const auto copyAll = [&] {
        Values words;
        for (unsigned offset = 0; offset < size; offset += 4)
            words.push_back(op.load(b32, op.advance(source, offset)));
        for (unsigned offset = 0; offset < size; offset += 4)
            op.store(words[offset / 4], op.advance(destination, offset));
    };
    if (!op.given("srcsize") && !op.given("ignore")) {
        copyAll();
        return;
    }

    const Value wanted = op.given("srcsize") ? op["srcsize"] : select(op["ignore"], 0, op.constant(u32, size));
    op.when(wanted >= size, copyAll);
    op.when(wanted < size, [&] {
        for (unsigned offset = 0; offset < size; offset += 4)
            op.store(op.constant(b32, 0), op.advance(destination, offset));
        if (op.given("ignore"))
            return;
        // One piece for each bit of the count, the largest first, so that each is aligned.
        for (unsigned piece = size / 2; piece > 0; piece /= 2)
            op.when((wanted & piece) != 0, [&] { copy(b8.withBits(8 * piece), wanted & ~(2 * piece - 1)); });
    });
}

const char *checkCopy(const Instruction &instruction) {
    const uint64_t size = *instruction.immediate("size");
    if (size != 16 && (instruction.has("cg") || (size != 4 && size != 8)))
        return "the size must be 16, or with .ca 4 or 8";
    return checkCachePolicy(instruction);
}

constexpr std::string_view lists = "shared = shared shared::cta; fetch = L2::64B L2::128B L2::256B; "
                                   "arrive = arrive arrive_drop; release = release relaxed@90; scope = cta cluster@90";

constexpr auto forms = std::to_array<Form>({
    {"cp.async.ca|cg.shared.global{.L2::cache_hint}{.fetch} [dst], [src], #size, policy:b64?", "", 80, lowerCopy,
     checkCopy},
    {"cp.async.ca|cg.shared.global{.L2::cache_hint}{.fetch} [dst], [src], #size, srcsize, policy:b64?", "", 80,
     lowerCopy, checkCopy},
    {"cp.async.ca|cg.shared.global{.L2::cache_hint}{.fetch} [dst], [src], #size, ignore:pred, policy:b64?", "", 80,
     lowerCopy, checkCopy},
    {"cp.async.commit_group", "", 80, lowerNothing},
    {"cp.async.wait_group #n", "", 80, lowerNothing},
    {"cp.async.wait_all", "", 80, lowerNothing},
    {"cp.async.mbarrier.arrive{.noinc}{.shared}.b64 [addr]", "", 80, lowerCopyArrive},
    {"cp.async.bulk.* ...", "", 90},

    {"mbarrier.init{.shared}.b64 [addr], count:u32", "", 80, lowerInit},
    {"mbarrier.inval{.shared}.b64 [addr]", "", 80, lowerNothing},
    {"mbarrier.arrive{.release}{.scope}{.shared}.b64 =state, [addr]", "", 80, lowerArrive},
    {"mbarrier.arrive.noComplete{.release}{.cta}{.shared}.b64 =state, [addr], count:u32", "", 80, lowerArrive},
    {"mbarrier.arrive{.release}{.scope}{.shared|shared::cluster}.b64 =state, [addr], count:u32?", "", 90},
    {"mbarrier.test_wait{.acquire|relaxed@90}{.scope}{.shared}.b64 =done:pred, [addr], state", "", 80, lowerTestWait},
    {"mbarrier.test_wait.parity{.acquire|relaxed@90}{.scope}{.shared}.b64 =done:pred, [addr], state:u32", "", 80,
     lowerTestWait},
    {"mbarrier.pending_count.b64 =count:u32, state", "", 80, lowerPendingCount},
    {"mbarrier.try_wait|expect_tx|complete_tx.* ...", "", 90},
});

} // namespace

extern const Family asynchronousFamily = {"Asynchronous copies and mbarriers", lists, forms};

} // namespace microcuda::ptx
