// The calls at which a thread may have to wait for others.
#pragma once

#include "ptx-frontend/thread_ir.h"

namespace microcuda::codegen {

enum class MeetingKind : uint8_t { Collective, Barrier, Yield };

inline std::optional<MeetingKind> meetingKindOf(const llvm::Value *value) {
    using enum ptx::Primitive;
    switch (ptx::primitiveOf(value).value_or(ThreadIndex)) {
    case WarpSync:
    case WarpShuffle:
    case WarpBallot:
    case WarpMatch:
    case WarpReduce:
        return MeetingKind::Collective;
    case BarrierSync:
    case BarrierArrive:
    case BarrierCount:
        return MeetingKind::Barrier;
    case Yield:
        return MeetingKind::Yield;
    default:
        return std::nullopt;
    }
}

} // namespace microcuda::codegen
