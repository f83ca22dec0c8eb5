#include "ptx-frontend/lowering/special_registers.h"

#include "ptx-frontend/lowering/kernel_lowering.h"

#include <microcuda/kernel.h>

#include <array>

namespace microcuda::ptx {
namespace {

// Cooperative groups keep scratch data in "reserved" shared memory. Ours is the top of the window, which no launch's
// own shared memory reaches.
constexpr unsigned reservedSharedBytes = 1024;
constexpr unsigned reservedSharedStart = McSharedWindowBytes - reservedSharedBytes;
constexpr unsigned sharedAllocationUnit = 128;
constexpr unsigned warpsPerMultiprocessor = 48;

template <uint64_t number>
Value fixed(Emitter &op, unsigned) {
    return op.constant(u64, number);
}

template <Primitive primitive>
Value plain(Emitter &op, unsigned) {
    return op.primitive(primitive);
}

template <Primitive primitive>
Value onAxis(Emitter &op, unsigned axis) {
    return axis < 3 ? op.primitive(primitive, {axis}) : op.constant(u32, 0);
}

// The mask of the lanes from the one `distance` above this lane upwards, or its complement.
template <unsigned distance, bool complement>
Value laneMask(Emitter &op, unsigned) {
    const Value upwards = (UINT32_MAX << distance) << op.laneId();
    return complement ? ~upwards : upwards;
}

Value laneId(Emitter &op, unsigned) { return op.laneId(); }
Value ownLaneMask(Emitter &op, unsigned) { return 1 << op.laneId(); }
Value warpId(Emitter &op, unsigned) { return op.primitive(Primitive::ThreadIndex) >> 5; }
Value highClock(Emitter &op, unsigned) { return op.primitive(Primitive::Nanoseconds) >> 32; }
Value environment(Emitter &op, unsigned index) { return op.primitive(Primitive::EnvironmentRegister, {index}); }
Value reservedOffset(Emitter &op, unsigned index) { return op.constant(u32, reservedSharedStart + 64 * index); }

Value totalShared(Emitter &op, unsigned) {
    const Value bytes = op.primitive(Primitive::DynamicSharedBytes) + op.lowering().kernel.reach.staticSharedBytes;
    return (bytes + (sharedAllocationUnit - 1)) & ~(sharedAllocationUnit - 1);
}

using enum Primitive;

constexpr auto table = std::to_array<SpecialRegister>({
    {"%tid", u32, 10, onAxis<ThreadId>, 0, true},
    {"%ntid", u32, 10, onAxis<BlockSize>, 0, true},
    {"%ctaid", u32, 10, onAxis<BlockId>, 0, true},
    {"%nctaid", u32, 10, onAxis<GridSize>, 0, true},
    {"%laneid", u32, 10, laneId},
    {"%warpid", u32, 10, warpId},
    {"%nwarpid", u32, 20, fixed<warpsPerMultiprocessor>},
    {"%smid", u32, 10, plain<MultiprocessorId>},
    {"%nsmid", u32, 20, plain<MultiprocessorCount>},
    {"%gridid", u64, 10, plain<GridId>},
    {"%lanemask_eq", u32, 20, ownLaneMask},
    {"%lanemask_ge", u32, 20, laneMask<0, false>},
    {"%lanemask_gt", u32, 20, laneMask<1, false>},
    {"%lanemask_lt", u32, 20, laneMask<0, true>},
    {"%lanemask_le", u32, 20, laneMask<1, true>},
    {"%clock", u32, 10, plain<Nanoseconds>},
    {"%clock_hi", u32, 20, highClock},
    {"%clock64", u64, 20, plain<Nanoseconds>},
    {"%globaltimer", u64, 30, plain<Nanoseconds>},
    {"%globaltimer_lo", u32, 30, plain<Nanoseconds>},
    {"%globaltimer_hi", u32, 30, highClock},
    {"%pm<>", u32, 10, fixed<0>, 8}, // the manual leaves the counters undefined
    {"%pm<>_64", u64, 50, fixed<0>, 8},
    {"%envreg<>", u32, 10, environment, 32},
    {"%dynamic_smem_size", u32, 20, plain<DynamicSharedBytes>},
    {"%total_smem_size", u32, 20, totalShared},
    {"%reserved_smem_offset_begin", u32, 80, fixed<reservedSharedStart>},
    {"%reserved_smem_offset_end", u32, 80, fixed<McSharedWindowBytes>},
    {"%reserved_smem_offset_cap", u32, 80, fixed<reservedSharedBytes>},
    {"%reserved_smem_offset_<>", u32, 80, reservedOffset, 2},
    {"%current_graph_exec", u64, 50, fixed<0>}, // not 0 only in a graph launched from the device
    {"%aggr_smem_size", u32, 90},
    {"%is_explicit_cluster", pred, 90},
    {"%clusterid", u32, 90},
    {"%nclusterid", u32, 90},
    {"%cluster_ctaid", u32, 90},
    {"%cluster_nctaid", u32, 90},
    {"%cluster_ctarank", u32, 90},
    {"%cluster_nctarank", u32, 90},
});

} // namespace

std::span<const SpecialRegister> specialRegisters() { return table; }

std::pair<const SpecialRegister *, uint32_t> specialRegisterNamed(std::string_view name) {
    for (const SpecialRegister &special : table) {
        if (special.count == 0) {
            if (special.name == name)
                return {&special, 0};
            continue;
        }
        const auto [prefix, suffix] = llvm::StringRef(special.name).split("<>");
        llvm::StringRef digits = name;
        uint32_t index = 0;
        if (digits.consume_front(prefix) && digits.consume_back(suffix) && !digits.getAsInteger(10, index) &&
            index < special.count)
            return {&special, index};
    }
    return {nullptr, 0};
}

} // namespace microcuda::ptx
