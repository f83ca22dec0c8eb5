// Each piece is followed by a gap, then by its flags, then by another gap. Gaps cost only address space.
#include "libcuda/check/isolation.h"

#include "libcuda/cpu/pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <mutex>
#include <vector>

namespace microcuda::check {
namespace {

constexpr size_t arenaBytes = size_t{256} << 20;
constexpr size_t leastGap = size_t{256} << 10, largestGap = size_t{64} << 20;
constexpr size_t gapPerByte = 8;

size_t flagsOffset(size_t bytes) {
    const size_t gap = gapPerByte * std::clamp(bytes, leastGap / gapPerByte, largestGap / gapPerByte);
    return cpu::roundUp(bytes + gap, cpu::pageBytes());
}

} // namespace

std::byte *takeIsolated(size_t bytes) {
    static std::mutex &mutex = *new std::mutex;
    static auto &arenas = *new std::vector<cpu::Mapping>;
    static size_t used = 0; // of the last arena

    const size_t span = 2 * flagsOffset(bytes);
    const std::scoped_lock guard(mutex);
    if (arenas.empty() || span > arenas.back().size() - used) {
        const cpu::Mapping &arena = arenas.emplace_back(std::max(arenaBytes, span));
        madvise(arena.data(), arena.size(), MADV_NOHUGEPAGE); // a huge page would make the gaps cost memory
        used = 0;
    }
    std::byte *start = arenas.back().data() + std::exchange(used, used + span);
    if (bytes >= 2 * cpu::hugePageBytes)
        madvise(start, span, MADV_HUGEPAGE);
    return start;
}

uint8_t *flagsOfIsolated(std::byte *start, size_t bytes) {
    return reinterpret_cast<uint8_t *>(start + flagsOffset(bytes));
}

void clearIsolated(std::byte *start, size_t bytes) {
    madvise(start, 2 * flagsOffset(bytes), MADV_DONTNEED);
    madvise(start, 2 * flagsOffset(bytes), MADV_NOHUGEPAGE); // so that the system joins it to its neighbours again
}

} // namespace microcuda::check
