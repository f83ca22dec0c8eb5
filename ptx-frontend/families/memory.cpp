// Loads, stores, fences and the hints about caches (manual 9.7.9 and 9.7.13.4).
//
// Cache operators, eviction priorities, prefetches and policies only tune a GPU's caches. They are checked and then
// change nothing, except for .cv.
#include "ptx-frontend/lowering/memory_access.h"

#include <llvm/IR/IRBuilder.h>

#include <array>

namespace microcuda::ptx {
namespace {

using llvm::AtomicOrdering;

// Only global and shared memory change under a thread's feet. Old code polls them with .cv, "fetch again".
AtomicOrdering accessOrder(const Emitter &op) {
    if (op.space() == StateSpace::Constant || op.space() >= StateSpace::Local)
        return AtomicOrdering::NotAtomic;
    return orderOf(op, op.has("cv") ? AtomicOrdering::Monotonic : AtomicOrdering::NotAtomic);
}

// A vector is aligned as a whole.
llvm::Align elementAlignment(Type type, unsigned length, unsigned index) {
    return llvm::commonAlignment(llvm::Align(type.bytes() * length), type.bytes() * index);
}

void lowerLoad(Emitter &op) {
    const Type type = op.type();
    const unsigned length = op.length("d");
    const Pointer pointer = op.address("a");
    if (const AtomicOrdering order = accessOrder(op); order != AtomicOrdering::NotAtomic) {
        op.writeVector("d", split(loadAtomically(op, b8.withBits(type.bits * length), pointer, order), type));
        return;
    }

    // ld.global.nc is not taken at its word: kernels that work in place use it too, and hardware gives them old data.
    const bool isKernelParameter =
        op.space() == StateSpace::Parameter && pointer.ir->getType()->getPointerAddressSpace() == GenericSpace;
    const bool isInvariant = isKernelParameter || op.space() == StateSpace::Constant;
    Values elements;
    for (unsigned index = 0; index < length; ++index) {
        const Pointer place = op.advance(pointer, index * type.bytes());
        elements.push_back(isInvariant ? op.loadInvariant(type, place) : op.load(type, place));
        // The driver aligns a parameter block only as far as its scalars need.
        if (!isKernelParameter)
            llvm::cast<llvm::LoadInst>(elements.back().ir())->setAlignment(elementAlignment(type, length, index));
    }
    op.writeVector("d", elements);
}

void lowerStore(Emitter &op) {
    const Type type = op.type();
    const Values elements = op.readVector("b");
    const Pointer pointer = op.address("a");
    if (const AtomicOrdering order = accessOrder(op); order != AtomicOrdering::NotAtomic) {
        storeAtomically(op, concatenate(elements), pointer, order);
        return;
    }
    for (unsigned index = 0; index < elements.size(); ++index)
        op.builder().CreateAlignedStore(elements[index].ir(), op.advance(pointer, index * type.bytes()).ir,
                                        elementAlignment(type, elements.size(), index));
}

const char *checkAccess(const Instruction &instruction) {
    const unsigned length = instruction.length(instruction.opcode() == "st" ? "b" : "d");
    if (instruction.type().bits * length > 128)
        return "an access of more than 128 bits needs sm_100";
    const bool tunesCaches = !instruction.modifier("fetch").empty() || !instruction.modifier("evict").empty() ||
                             instruction.modifier("cop|evict").starts_with("L1") || instruction.given("policy");
    if (tunesCaches && instruction.space() > StateSpace::Global)
        return "cache hints apply only to global memory";
    return checkCachePolicy(instruction);
}

// A block never runs on two cores at once, so within one a fence need only restrain the compiler.
void lowerFence(Emitter &op) {
    const bool isOldStyle = op.opcode() == "membar";
    op.builder().CreateFence(
        orderOf(op, isOldStyle ? AtomicOrdering::SequentiallyConsistent : AtomicOrdering::AcquireRelease),
        op.has("cta") ? llvm::SyncScope::SingleThread : llvm::SyncScope::System);
}

void lowerHint(Emitter &) {}
void lowerPolicy(Emitter &op) { op.write("d", 0); }

constexpr std::string_view lists =
    "type = b8 b16 b32 b64 b128@70 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64; vec = v2 v4 v8; "
    "visible = global shared shared::cta shared::cluster@90; writable = visible local param param::func; "
    "readable = writable const param::entry; scope = cta cluster@90 gpu sys; "
    "evict = L1::evict_normal@70 L1::evict_unchanged@70 L1::evict_first@70 L1::evict_last@70 L1::no_allocate@70; "
    "evict2 = L2::evict_normal@100 L2::evict_first@100 L2::evict_last@100; hint = L2::cache_hint@80; "
    "fetch = L2::64B@75 L2::128B@75 L2::256B@80; "
    "primary = L2::evict_last L2::evict_normal L2::evict_first L2::evict_unchanged; "
    "secondary = L2::evict_first L2::evict_unchanged";

constexpr auto forms = std::to_array<Form>({
    {"ld{.weak@70}{.readable}{.cop|evict}{.evict2}{.hint}{.fetch}{.vec}.type =~d[vec], [a], policy:b64?",
     "cop = ca cg cs lu cv", 10, lowerLoad, checkAccess},
    {"ld.volatile{.visible|local}{.fetch}{.vec}.type =~d[vec], [a]", "", 10, lowerLoad, checkAccess},
    {"ld.relaxed|acquire.scope{.visible}{.evict}{.evict2}{.hint}{.fetch}{.vec}.type =~d[vec], [a], policy:b64?", "", 70,
     lowerLoad, checkAccess},
    {"ld.mmio.relaxed|acquire.sys{.global}.type =~d, [a]", "", 70, lowerLoad},
    {"ld.global.nc{.cop|evict}{.evict2}{.hint}{.fetch}{.vec}.type =~d[vec], [a], policy:b64?", "cop = ca cg cs", 32,
     lowerLoad, checkAccess},
    {"ldu{.global}{.vec}.type =~d[vec], [a]", "", 20, lowerLoad, checkAccess},
    {"st{.weak@70}{.writable}{.cop|evict}{.evict2}{.hint}{.vec}.type [a], ~b[vec], policy:b64?", "cop = wb cg cs wt",
     10, lowerStore, checkAccess},
    {"st.volatile{.visible|local}{.vec}.type [a], ~b[vec]", "", 10, lowerStore, checkAccess},
    {"st.relaxed|release.scope{.visible}{.evict}{.evict2}{.hint}{.vec}.type [a], ~b[vec], policy:b64?", "", 70,
     lowerStore, checkAccess},
    {"st.mmio.relaxed|release.sys{.global}.type [a], ~b", "", 70, lowerStore},
    {"st.async.* ...", "", 90},
    {"st.bulk.* ...", "", 100},
    {"multimem.* ...", "", 90},
    {"tensormap.* ...", "", 90},

    {"membar.cta|gl|sys", "", 10, lowerFence},
    {"membar.proxy.alias", "", 60, lowerFence},
    {"fence{.sc|acq_rel|acquire|release}.scope", "", 70, lowerFence},
    {"fence.proxy.alias", "", 70, lowerFence},
    {"fence.newer.* ...",
     "newer = async async::generic tensormap::generic mbarrier_init sync_restrict::shared::cta "
     "sync_restrict::shared::cluster",
     90},

    {"prefetch{.global|local}.L1|L2 [a]", "", 20, lowerHint},
    {"prefetch{.global}.L2::evict_last|L2::evict_normal [a]", "", 80, lowerHint},
    {"prefetch{.const|param}.tensormap [a]", "", 90},
    {"prefetchu.L1 [a]", "", 20, lowerHint},
    {"applypriority{.global}.L2::evict_normal [a], #size", "", 80, lowerHint},
    {"discard{.global}.L2 [a], #size", "", 80, lowerHint},
    {"createpolicy.range{.global}.primary{.secondary}.b64 =d, [a], size:u32, total:u32", "", 80, lowerPolicy},
    {"createpolicy.fractional.primary{.secondary}.b64 =d, fraction:f32?", "", 80, lowerPolicy},
    {"createpolicy.cvt.L2.b64 =d, property", "", 80, lowerPolicy},
});

} // namespace

extern const Family memoryFamily = {"Loads, stores, fences and cache hints", lists, forms};

} // namespace microcuda::ptx
