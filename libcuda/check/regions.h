// The checker's record of global memory: what each address belongs or belonged to, and which bytes were written.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace microcuda::check {

// Launches and frees are numbered in the order of the calls, which on one stream is the order of the work.
using Moment = uint64_t;
Moment nextMoment();

// A region is never destroyed, so a stale pointer finds its allocation however late it is used.
struct Region {
    enum class Kind : uint8_t { Device, Managed, Pinned, Variable, Heap, Other };

    bool holds(uint64_t address, uint64_t bytes) const {
        return address - start < size && bytes <= size - (address - start);
    }
    std::string describe() const;

    const uint64_t start, size;
    const Kind kind;
    std::atomic<uint8_t *> written = nullptr; // a flag for each byte; null if all count as written
    std::atomic<Moment> freed = UINT64_MAX;
};

void addRegion(uint64_t start, uint64_t size, Region::Kind kind);
void freeRegion(uint64_t start, Moment when);
// The region that holds `address`, or else the closest. Null if there are none.
Region *regionNear(uint64_t address);
// The live regions that the program should free.
std::vector<const Region *> unfreedRegions();

// The host wrote these bytes. Addresses outside the regions are passed over.
void noteWritten(uint64_t start, uint64_t bytes);
// For code that writes unseen.
void noteAllWritten();

// Zero-filled, page-aligned memory, far from any other and at an address that is never used again. Throws Error.
std::byte *takeIsolated(size_t bytes);
void releaseIsolated(std::byte *start, size_t bytes);

} // namespace microcuda::check
