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
constexpr Moment never = UINT64_MAX;
Moment nextMoment();

// While it lives, this thread's launches count as made at `moment`. For work that is made long after its call.
class Backdating {
public:
    explicit Backdating(Moment moment);
    Backdating(const Backdating &) = delete;
    ~Backdating();

private:
    const Moment outer;
};

// A region is never destroyed, so a stale pointer finds its allocation however late it is used.
struct Region {
    // The program should free those before Variable. The last two may be parts of one array.
    enum class Kind : uint8_t { Device, Managed, Pinned, Graph, Heap, Variable, Registered, Mapped };

    bool holds(uint64_t address, uint64_t bytes) const {
        return address - start < size && bytes <= size - (address - start);
    }
    bool isPointedAtBy(uint64_t pointer) const { return pointer - start <= size; } // also from one past its end
    bool isFreedAt(Moment moment) const { return freed.load(std::memory_order_relaxed) <= moment; }
    // The other region that `origin` points at, if an address made from that has no business in this one.
    const Region *strayedFrom(uint64_t origin) const;
    std::string describe() const;

    const uint64_t start, size;
    const Kind kind;
    std::atomic<uint8_t *> written; // a flag for each byte; null if all count as written
    std::atomic<Moment> freed = never;
    std::atomic<bool> wasAbandoned = false; // it went with its context
};

// `flags` become Region::written, and must stay mapped for good.
void addRegion(uint64_t start, uint64_t size, Region::Kind kind, uint8_t *flags);
// Launches from `when` on may not use the region. `never` brings a graph's allocation back.
void freeRegion(uint64_t start, Moment when);
void abandonRegion(uint64_t start);

// The region that holds `address`, or else the closest. Null if there are none.
Region *regionNear(uint64_t address);
const Region *regionPointedAtBy(uint64_t pointer);
std::vector<const Region *> unfreedRegions();

// The driver has written these bytes, with a copy of those at `source` unless that is 0. What was never written stays
// so in its copy. Addresses outside the regions are passed over.
void noteWritten(uint64_t start, uint64_t bytes, uint64_t source = 0);
// For code that writes unseen.
void noteAllWritten();

} // namespace microcuda::check
