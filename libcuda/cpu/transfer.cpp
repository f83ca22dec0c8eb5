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
            if (from.start)
                std::memmove(place(to), place(from), bytes);
            else
                fill(place(to), bytes);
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
