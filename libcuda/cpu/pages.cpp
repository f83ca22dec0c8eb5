#include "libcuda/cpu/pages.h"

#include "libcuda/check/isolation.h"
#include "libcuda/check/mode.h"
#include "support/error.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace microcuda::cpu {
namespace {

constexpr size_t guardBytes = size_t{64} << 10;
constexpr size_t largestCell = size_t{1} << 20;
constexpr size_t arenaBytes = size_t{32} << 20;

Mapping hugeMapping(size_t bytes) {
    Mapping mapping(roundUp(bytes, hugePageBytes), hugePageBytes);
    madvise(mapping.data(), mapping.size(), MADV_HUGEPAGE);
    return mapping;
}

// Small allocations are cells cut from shared arenas, since a system call would cost more than the vendor's whole
// allocation. Freed cells wait for another request of their size.
class Cells {
public:
    static Cells &get() {
        static Cells &cells = *new Cells;
        return cells;
    }

    // Four sizes for each power of two. The extra unit keeps equal arrays out of one another's cache sets.
    static size_t sizeFor(size_t bytes) {
        return roundUp(bytes, std::max(std::bit_floor(bytes) / 4, allocationAlignment)) + allocationAlignment;
    }

    std::byte *take(size_t bytes) {
        std::unique_lock guard(mutex);
        if (auto &cells = freed[bytes]; !cells.empty()) {
            std::byte *cell = cells.back();
            cells.pop_back();
            guard.unlock();
            std::memset(cell, 0, bytes);
            return cell;
        }
        if (arenas.empty() || used + bytes > arenaBytes) {
            arenas.push_back(hugeMapping(arenaBytes));
            used = 0;
        }
        return arenas.back().data() + std::exchange(used, used + bytes);
    }

    void giveBack(std::byte *cell, size_t bytes) {
        const std::scoped_lock guard(mutex);
        freed[bytes].push_back(cell);
    }

private:
    std::mutex mutex;
    std::vector<Mapping> arenas;
    size_t used = 0; // of the last arena
    std::unordered_map<size_t, std::vector<std::byte *>> freed;
};

// In huge pages, arrays that start at the same offset would compete for the same sets at every cache level.
size_t nextStagger(Storage::Alignment alignment) {
    constexpr size_t positions = 16;
    static std::atomic<size_t> counter = 0;
    const size_t step = pageBytes() + (alignment == Storage::Alignment::Page ? 0 : 3 * allocationAlignment);
    return counter.fetch_add(1, std::memory_order_relaxed) % positions * step;
}

} // namespace

size_t pageBytes() {
    static const size_t bytes = sysconf(_SC_PAGESIZE);
    return bytes;
}

Mapping::Mapping(size_t bytes, size_t alignment, Access access, void *hint, size_t reach)
    : usableBytes(roundUp(bytes, pageBytes())) {
    alignment = std::max(alignment, pageBytes());
    const bool overflows = usableBytes < bytes || __builtin_add_overflow(std::max(usableBytes, reach),
                                                                         alignment + (2 * guardBytes), &wholeBytes);
    void *wanted = hint ? static_cast<std::byte *>(hint) - guardBytes : nullptr;
    whole = overflows ? MAP_FAILED
                      : mmap(wanted, wholeBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (whole != MAP_FAILED) {
        const auto address = reinterpret_cast<uintptr_t>(whole);
        start = static_cast<std::byte *>(whole) + (roundUp(address + guardBytes, alignment) - address);
        if (access == Access::None || mprotect(start, usableBytes, PROT_READ | PROT_WRITE) == 0)
            return;
        munmap(whole, wholeBytes);
    }
    fail(ErrorCode::OutOfMemory, "the system refuses to map {} bytes; free memory or raise the process's limits",
         bytes);
}

Mapping &Mapping::operator=(Mapping &&other) noexcept {
    std::swap(start, other.start);
    std::swap(usableBytes, other.usableBytes);
    std::swap(whole, other.whole);
    std::swap(wholeBytes, other.wholeBytes);
    return *this;
}

Mapping::~Mapping() {
    if (whole)
        munmap(whole, wholeBytes);
}

Storage::Storage(size_t bytes, Alignment alignment) {
    if (check::isOn()) {
        start = check::takeIsolated(bytes);
        cellBytes = bytes;
    } else if (bytes > largestCell) {
        const size_t stagger = nextStagger(alignment);
        mapping = hugeMapping(bytes + stagger);
        start = mapping.data() + stagger;
    } else if (alignment == Alignment::Page) {
        mapping = Mapping(bytes);
        start = mapping.data();
    } else {
        start = Cells::get().take(Cells::sizeFor(bytes));
        cellBytes = Cells::sizeFor(bytes);
    }
}

Storage &Storage::operator=(Storage &&other) noexcept {
    std::swap(start, other.start);
    std::swap(cellBytes, other.cellBytes);
    std::swap(mapping, other.mapping);
    return *this;
}

Storage::~Storage() {
    if (cellBytes != 0 && check::isOn())
        check::clearIsolated(start, cellBytes);
    else if (cellBytes != 0)
        Cells::get().giveBack(start, cellBytes);
}

} // namespace microcuda::cpu
