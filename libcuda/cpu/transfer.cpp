#include "libcuda/cpu/transfer.h"

#include "libcuda/check/mode.h"
#include "libcuda/check/regions.h"
#include "libcuda/cpu/fault.h"
#include "libcuda/cpu/pages.h"
#include "libcuda/cpu/prepared_results.h"
#include "libcuda/cpu/workers.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace microcuda::cpu {
namespace {

// About as much as one core moves in the time that it takes to involve another.
constexpr size_t pieceBytes = size_t{128} << 10;

// A copy this large would only flush the caches. memcpy bypasses them too, but sees no more than one thread's piece.
constexpr size_t streamingBytes = size_t{32} << 20;

// Writes whole cache lines without reading them first.
void copyPastCaches(std::byte *to, const std::byte *from, size_t bytes) {
    using Line = uint64_t __attribute__((vector_size(64)));
    constexpr size_t readAhead = 2048;
    size_t done = std::min(bytes, -reinterpret_cast<uintptr_t>(to) % sizeof(Line));
    std::memcpy(to, from, done);
    for (; bytes - done >= sizeof(Line); done += sizeof(Line)) {
        Line line;
        __builtin_prefetch(from + done + readAhead, /*for writing*/ 0, /*into the outer caches*/ 2);
        std::memcpy(&line, from + done, sizeof line);
        __builtin_nontemporal_store(line, reinterpret_cast<Line *>(to + done));
    }
    std::memcpy(to + done, from + done, bytes - done);
#ifdef __x86_64__
    __builtin_ia32_sfence(); // a release does not order such stores
#endif
}

std::atomic<size_t> snapshotBytes = 0;

struct Snapshot {
    explicit Snapshot(size_t bytes) : storage(bytes), bytes(bytes) { snapshotBytes += bytes; }
    Snapshot(const Snapshot &) = delete;
    ~Snapshot() { snapshotBytes -= bytes; }

    const Storage storage;
    const size_t bytes;
};

bool isPacked(const Region &region, Extent extent) {
    return (extent.height == 1 || region.pitch == extent.width) &&
           (extent.depth == 1 || region.slicePitch == extent.width * extent.height);
}

struct Transfer {
    Region to, from; // a fill has no `from`
    uint32_t pattern = 0;
    Extent extent;

    // Moves the bytes [first, end) of the box, counted row by row.
    void move(size_t first, size_t end) const {
        if (hasFaulted())
            return;
        while (first < end) {
            const size_t row = first / extent.width;
            const size_t x = first % extent.width;
            const size_t bytes = std::min(extent.width - x, end - first);
            const auto place = [&](const Region &region) {
                return region.start + (row / extent.height * region.slicePitch) + (row % extent.height * region.pitch) +
                       x;
            };
            noteRewritten(reinterpret_cast<uintptr_t>(place(to)), bytes);
            if (x == 0 && check::isOn())
                check::noteWritten(reinterpret_cast<uintptr_t>(place(to)), extent.width,
                                   from.start ? reinterpret_cast<uintptr_t>(place(from)) : 0);
            if (!from.start)
                fill(place(to), bytes);
            else if (extent.width >= streamingBytes && !overlaps())
                copyPastCaches(place(to), place(from), bytes);
            else
                std::memmove(place(to), place(from), bytes);
            first += bytes;
        }
    }

    void fill(std::byte *start, size_t bytes) const {
        if (pattern == std::rotl(pattern, 8)) {
            std::memset(start, static_cast<uint8_t>(pattern), bytes);
            return;
        }
        const uint32_t word = pattern; // a local cannot alias the destination, so the loop vectorises
        for (size_t index = 0; index < bytes / sizeof word; ++index)
            std::memcpy(start + (index * sizeof word), &word, sizeof word);
        std::memcpy(start + (bytes / sizeof word * sizeof word), &word, bytes % sizeof word);
    }

    bool overlaps() const {
        return from.start && extent.height * extent.depth == 1 && to.start < from.start + extent.width &&
               from.start < to.start + extent.width;
    }
};

class TransferJob final : public RangeJob {
public:
    // Overlapping ranges stay in one piece, which memmove gets right.
    TransferJob(Transfer transfer, size_t piece)
        : RangeJob(roundUp(transfer.extent.bytes(), piece) / piece), transfer(std::move(transfer)), piece(piece) {}

private:
    void run(uint64_t first, uint64_t end) noexcept override {
        transfer.move(first * piece, std::min(end * piece, transfer.extent.bytes()));
    }
    void conclude() noexcept override { transfer = {}; }

    Transfer transfer;
    const size_t piece;
};

CommandPtr commandFor(Transfer transfer) {
    const size_t bytes = transfer.extent.bytes();
    if (isPacked(transfer.to, transfer.extent) && (!transfer.from.start || isPacked(transfer.from, transfer.extent)))
        transfer.extent = {.width = bytes};
    if (bytes <= pieceBytes)
        return briefCommand([transfer = std::move(transfer), bytes] { transfer.move(0, bytes); });
    const size_t piece = transfer.overlaps() ? bytes : pieceBytes;
    return std::make_shared<TransferJob>(std::move(transfer), piece);
}

} // namespace

CommandPtr copyCommand(Region to, Region from, Extent extent) {
    return commandFor({.to = std::move(to), .from = std::move(from), .extent = extent});
}

CommandPtr fillCommand(Region to, uint32_t pattern, Extent extent) {
    return commandFor({.to = std::move(to), .pattern = pattern, .extent = extent});
}

bool hasRoomForSnapshot(Extent extent) { return snapshotBytes + extent.bytes() <= size_t{256} << 20; }

Region snapshotOf(const Region &from, Extent extent) {
    const auto snapshot = std::make_shared<Snapshot>(extent.bytes());
    Region packed{.start = snapshot->storage.data(),
                  .pitch = extent.width,
                  .slicePitch = extent.width * extent.height,
                  .owner = snapshot};
    Transfer{.to = packed, .from = from, .extent = extent}.move(0, extent.bytes());
    return packed;
}

} // namespace microcuda::cpu
