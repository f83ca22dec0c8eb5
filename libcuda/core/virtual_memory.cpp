#include "libcuda/core/virtual_memory.h"

#include "libcuda/check/mode.h"
#include "libcuda/check/regions.h"
#include "libcuda/core/context.h"
#include "libcuda/core/device.h"
#include "support/error.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace microcuda {
namespace {

struct Reservations {
    std::recursive_mutex mutex;
    std::map<CUdeviceptr, std::shared_ptr<cpu::Mapping>> byStart;
    std::map<CUdeviceptr, CUmemAccess_flags> hostAccess; // by the start of a mapping
};

Reservations &reservations() {
    static Reservations &reservations = *new Reservations;
    return reservations;
}

// The backing of a mapping's Allocation.
struct View {
    std::shared_ptr<PhysicalMemory> memory;
    std::shared_ptr<cpu::Mapping> reservation;
};

const View &viewOf(const Allocation &mapping) { return *static_cast<const View *>(mapping.backing.get()); }

// The one that holds the whole range.
std::shared_ptr<cpu::Mapping> reservationAround(CUdeviceptr start, size_t bytes) {
    const std::scoped_lock guard(reservations().mutex);
    const auto after = reservations().byStart.upper_bound(start);
    require(after != reservations().byStart.begin());
    const auto &[reservationStart, reservation] = *std::prev(after);
    require(checkedSum(start, bytes) <= reservationStart + reservation->size());
    return reservation;
}

std::vector<AllocationPtr> mappingsWithin(CUdeviceptr start, size_t bytes) {
    require(bytes != 0);
    std::vector<AllocationPtr> mappings = allocationsOverlapping(start, bytes);
    for (const AllocationPtr &mapping : mappings)
        require(mapping->origin == Allocation::Origin::Mapped && mapping->start >= start &&
                mapping->start + mapping->size <= start + bytes);
    return mappings;
}

std::vector<AllocationPtr> mappingsCovering(CUdeviceptr start, size_t bytes) {
    std::vector<AllocationPtr> mappings = mappingsWithin(start, bytes);
    for (const AllocationPtr &mapping : mappings)
        bytes -= mapping->size;
    require(bytes == 0);
    return mappings;
}

// The device and the host share the pages, so they allow what either may do.
void protect(const Allocation &mapping) {
    const unsigned access = mapping.access.load() | reservations().hostAccess[mapping.start];
    const int protection = access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? PROT_READ | PROT_WRITE : PROT_READ;
    if (mprotect(pointerTo(mapping.start), mapping.size, access != 0 ? protection : PROT_NONE) != 0)
        failSystemCall("protect", "device memory");
}

// Queued work must not find its memory gone.
void waitForAllWork() {
    for (Context *context : Context::allActive())
        context->synchronize();
}

} // namespace

void PhysicalMemory::checkProperties(const CUmemAllocationProp &properties) {
    require(properties.type == CU_MEM_ALLOCATION_TYPE_PINNED && !properties.win32HandleMetaData);
    require(properties.location.type != CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
    device::checkLocation(properties.location, CUDA_ERROR_INVALID_DEVICE);
}

PhysicalMemory::PhysicalMemory(size_t bytes, const CUmemAllocationProp &properties)
    : properties(properties), charge(bytes), file(memfd_create("microcuda-memory", MFD_CLOEXEC)) {
    if (!file || ftruncate(file.number, static_cast<off_t>(bytes)) != 0)
        failSystemCall("create", "device memory");
    if (check::isOn() && properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        written = cpu::Storage(bytes);
}

std::shared_ptr<PhysicalMemory> PhysicalMemory::at(CUdeviceptr address) {
    const AllocationPtr mapping = findAllocation(address);
    require(mapping && mapping->origin == Allocation::Origin::Mapped);
    return viewOf(*mapping).memory;
}

void PhysicalMemory::retain() {
    const std::scoped_lock guard(reservations().mutex);
    ++references;
}

bool PhysicalMemory::release() {
    const std::scoped_lock guard(reservations().mutex);
    if (references == 0)
        return false;
    if (--references == 0)
        retire();
    return true;
}

void PhysicalMemory::map(CUdeviceptr start, size_t bytes) {
    require(bytes != 0 && start % mappingGranularity == 0);
    require(bytes == charge.bytes, CUDA_ERROR_NOT_SUPPORTED);
    const std::scoped_lock guard(reservations().mutex);

    const bool isOnDevice = properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    const auto mapping = std::make_shared<Allocation>(
        Allocation::Origin::Mapped, isOnDevice ? Allocation::Residence::Device : Allocation::Residence::Host, start,
        bytes, nullptr, std::make_shared<View>(shared(), reservationAround(start, bytes)));
    mapping->access = CU_MEM_ACCESS_FLAGS_PROT_NONE;
    addAllocation(mapping);
    if (mmap(pointerTo(start), bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, file.number, 0) == MAP_FAILED) {
        removeAllocation(*mapping);
        failSystemCall("map", "device memory");
    }
    if (written.data())
        check::regionNear(start)->written = reinterpret_cast<uint8_t *>(written.data());
    retain();
}

CUdeviceptr reserveAddresses(size_t bytes, size_t alignment, CUdeviceptr hint) {
    require(bytes != 0 && bytes % mappingGranularity == 0 && hint % mappingGranularity == 0 &&
            std::popcount(alignment) <= 1);
    const auto reservation = std::make_shared<cpu::Mapping>(bytes, std::max(alignment, mappingGranularity),
                                                            cpu::Mapping::Access::None, pointerTo(hint));
    const std::scoped_lock guard(reservations().mutex);
    return reservations().byStart.emplace(addressOf(reservation->data()), reservation).first->first;
}

void freeAddresses(CUdeviceptr start, size_t bytes) {
    const std::scoped_lock guard(reservations().mutex);
    const auto found = reservations().byStart.find(start);
    require(found != reservations().byStart.end() && found->second->size() == bytes &&
            allocationsOverlapping(start, bytes).empty());
    reservations().byStart.erase(found);
}

const cpu::Mapping &reservationOf(const Allocation &mapping) { return *viewOf(mapping).reservation; }

void unmap(CUdeviceptr start, size_t bytes) {
    if (mappingsWithin(start, bytes).empty())
        (void)reservationAround(start, bytes);
    waitForAllWork();
    const std::scoped_lock guard(reservations().mutex);
    for (const AllocationPtr &mapping : mappingsWithin(start, bytes)) {
        if (mmap(pointerTo(mapping->start), mapping->size, PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) == MAP_FAILED)
            failSystemCall("unmap", "device memory");
        viewOf(*mapping).memory->release();
        removeAllocation(*mapping);
        reservations().hostAccess.erase(mapping->start);
    }
}

void setAccess(CUdeviceptr start, size_t bytes, const CUmemAccessDesc &access) {
    device::checkLocation(access.location);
    checkAccessFlags(access.flags);
    const bool isForDevice = access.location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    bool narrows = false;
    for (const AllocationPtr &mapping : mappingsCovering(start, bytes)) {
        require(isForDevice || mapping->residence == Allocation::Residence::Host, CUDA_ERROR_NOT_SUPPORTED);
        narrows = narrows || (mapping->access & ~access.flags) != 0;
    }
    if (narrows)
        waitForAllWork();

    const std::scoped_lock guard(reservations().mutex);
    for (const AllocationPtr &mapping : mappingsCovering(start, bytes)) {
        if (isForDevice)
            mapping->access = access.flags;
        else
            reservations().hostAccess[mapping->start] = access.flags;
        protect(*mapping);
    }
}

CUmemAccess_flags accessAt(CUdeviceptr address, CUmemLocation location) {
    device::checkLocation(location);
    const std::scoped_lock guard(reservations().mutex);
    const AllocationPtr mapping = findAllocation(address);
    require(mapping);
    if (mapping->origin != Allocation::Origin::Mapped)
        return CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? mapping->access.load()
                                                        : reservations().hostAccess[mapping->start];
}

} // namespace microcuda
