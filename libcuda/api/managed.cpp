// Hints about managed memory. The device and the host share one memory, so a hint moves nothing: it is checked, noted
// page by page, and reported back.
#include "libcuda/api/entry.h"
#include "libcuda/api/runs.h"
#include "libcuda/core/memory.h"

#include <algorithm>
#include <mutex>

namespace microcuda::api {
namespace {

std::mutex &adviceMutex() {
    static auto &mutex = *new std::mutex;
    return mutex;
}

AllocationPtr managedRange(CUdeviceptr start, size_t bytes) {
    AllocationPtr allocation = checkedRange(start, bytes);
    require(bytes != 0 && allocation->residence == Allocation::Residence::Managed);
    return allocation;
}

// The advice for the pages that a range touches, locked while this lives.
struct Pages {
    Pages(CUdeviceptr start, size_t bytes) : allocation(managedRange(start, bytes)), guard(adviceMutex()) {
        const auto pageOf = [&](CUdeviceptr address) {
            return (address / cpu::pageBytes()) - (allocation->start / cpu::pageBytes());
        };
        allocation->advice.resize(pageOf(allocation->start + allocation->size - 1) + 1);
        advice = {&allocation->advice[pageOf(start)], &allocation->advice[pageOf(start + bytes - 1)] + 1};
    }

    template <class Value>
    void set(Value PageAdvice::*field, Value value) const {
        for (PageAdvice &page : advice)
            page.*field = value;
    }

    bool all(bool PageAdvice::*field) const { return std::ranges::all_of(advice, std::identity(), field); }

    // No location, unless all the pages agree.
    CUmemLocation common(CUmemLocation PageAdvice::*field) const {
        const CUmemLocation first = advice.front().*field;
        const auto isSame = [&](CUmemLocation other) { return other.type == first.type && other.id == first.id; };
        return std::ranges::all_of(advice, isSame, field) ? first : CUmemLocation{};
    }

    const AllocationPtr allocation;
    const std::scoped_lock<std::mutex> guard;
    std::span<PageAdvice> advice;
};

CUmemLocation checked(CUmemLocation location, CUresult noSuchDevice = CUDA_ERROR_INVALID_VALUE) {
    device::checkLocation(location, noSuchDevice);
    return {.type = location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT ? CU_MEM_LOCATION_TYPE_HOST_NUMA
                                                                            : location.type};
}

CUmemLocation locationOf(CUdevice device) {
    return {.type = device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
}

CUdevice deviceOf(CUmemLocation location) {
    if (location.type == CU_MEM_LOCATION_TYPE_INVALID)
        return CU_DEVICE_INVALID;
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? 0 : CU_DEVICE_CPU;
}

int idOf(CUmemLocation location) { return location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA ? 0 : deviceOf(location); }

int rangeAttribute(const Pages &pages, CUmem_range_attribute attribute) {
    switch (attribute) {
    case CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY:
        return pages.all(&PageAdvice::isReadMostly) ? 1 : 0;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION:
        return deviceOf(pages.common(&PageAdvice::preferred));
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE:
        return pages.common(&PageAdvice::preferred).type;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID:
        return idOf(pages.common(&PageAdvice::preferred));
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION:
        return deviceOf(pages.common(&PageAdvice::lastPrefetch));
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE:
        return pages.common(&PageAdvice::lastPrefetch).type;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID:
        return idOf(pages.common(&PageAdvice::lastPrefetch));
    default:
        reject();
    }
}

} // namespace

ENTRY(cuMemAdvise_v2, Context & /*context*/, CUdeviceptr start, size_t bytes, CUmem_advise advice,
      CUmemLocation location) {
    rejectIfUnsafe();
    device::checkLocation({.type = location.type}); // even for advice that ignores the location
    const Pages pages(start, bytes);
    switch (advice) {
    case CU_MEM_ADVISE_SET_READ_MOSTLY:
    case CU_MEM_ADVISE_UNSET_READ_MOSTLY:
        return pages.set(&PageAdvice::isReadMostly, advice == CU_MEM_ADVISE_SET_READ_MOSTLY);
    case CU_MEM_ADVISE_SET_PREFERRED_LOCATION:
        return pages.set(&PageAdvice::preferred, checked(location));
    case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION:
        return pages.set(&PageAdvice::preferred, {});
    case CU_MEM_ADVISE_SET_ACCESSED_BY:
    case CU_MEM_ADVISE_UNSET_ACCESSED_BY:
        require(checked(location).type != CU_MEM_LOCATION_TYPE_HOST_NUMA);
        return pages.set(location.type == CU_MEM_LOCATION_TYPE_DEVICE ? &PageAdvice::isAccessedByDevice
                                                                      : &PageAdvice::isAccessedByHost,
                         advice == CU_MEM_ADVISE_SET_ACCESSED_BY);
    }
    reject();
}

ENTRY(cuMemAdvise, Context &context, CUdeviceptr start, size_t bytes, CUmem_advise advice, CUdevice device) {
    cuMemAdvise_v2Body(context, start, bytes, advice, locationOf(device));
}

ENTRY(cuMemPrefetchAsync_v2, CUdeviceptr start, size_t bytes, CUmemLocation location, unsigned flags, Stream &stream) {
    require(flags == 0);
    rejectIfCapturing(stream);
    Pages(start, bytes).set(&PageAdvice::lastPrefetch, checked(location, CUDA_ERROR_INVALID_DEVICE));
}

ENTRY(cuMemPrefetchAsync, CUdeviceptr start, size_t bytes, CUdevice device, Stream &stream) {
    cuMemPrefetchAsync_v2Body(start, bytes, locationOf(device), 0, stream);
}

// Discarded memory may hold anything, its old contents included.
ENTRY(cuMemDiscardBatchAsync, const CUdeviceptr *starts, const size_t *sizes, size_t count, uint64_t flags,
      Stream &stream) {
    require(starts && sizes && count != 0 && flags == 0 && stream.role != Stream::Role::Legacy);
    rejectIfCapturing(stream);
    for (size_t index = 0; index < count; ++index)
        (void)managedRange(starts[index], sizes[index]);
}

ENTRY(cuMemPrefetchBatchAsync, const CUdeviceptr *starts, const size_t *sizes, size_t count,
      const CUmemLocation *locations, const size_t *firsts, size_t locationCount, uint64_t flags, Stream &stream) {
    cuMemDiscardBatchAsyncBody(starts, sizes, count, flags, stream);
    const RunsOf<CUmemLocation> locationFor(locations, firsts, locationCount, count);
    for (size_t index = 0; index < count; ++index)
        cuMemPrefetchAsync_v2Body(starts[index], sizes[index], locationFor[index], 0, stream);
}

ENTRY(cuMemDiscardAndPrefetchBatchAsync, const CUdeviceptr *starts, const size_t *sizes, size_t count,
      const CUmemLocation *locations, const size_t *firsts, size_t locationCount, uint64_t flags, Stream &stream) {
    cuMemPrefetchBatchAsyncBody(starts, sizes, count, locations, firsts, locationCount, flags, stream);
}

ENTRY(cuMemRangeGetAttribute, void *result, size_t resultBytes, CUmem_range_attribute attribute, CUdeviceptr start,
      size_t bytes) {
    const Pages pages(start, bytes);
    require(result && resultBytes != 0 && resultBytes % sizeof(int) == 0);
    const std::span values(static_cast<int *>(result), resultBytes / sizeof(int));
    if (attribute != CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY) {
        require(values.size() == 1);
        values[0] = rangeAttribute(pages, attribute);
        return;
    }
    std::vector<int> devices;
    if (pages.all(&PageAdvice::isAccessedByDevice))
        devices.push_back(0);
    if (pages.all(&PageAdvice::isAccessedByHost))
        devices.push_back(CU_DEVICE_CPU);
    devices.resize(values.size(), CU_DEVICE_INVALID);
    std::ranges::copy(devices, values.begin());
}

ENTRY(cuMemRangeGetAttributes, void **results, const size_t *resultBytes, const CUmem_range_attribute *attributes,
      size_t count, CUdeviceptr start, size_t bytes) {
    require(results && resultBytes && attributes && count != 0);
    for (size_t index = 0; index < count; ++index)
        cuMemRangeGetAttributeBody(results[index], resultBytes[index], attributes[index], start, bytes);
}

ENTRY(cuStreamAttachMemAsync, Stream &stream, CUdeviceptr start, size_t bytes, unsigned flags) {
    require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST ||
            (flags == CU_MEM_ATTACH_SINGLE && stream.role != Stream::Role::Legacy));
    rejectIfCapturing(stream);
    const AllocationPtr allocation = managedRange(start, 1);
    require(allocation->start == start && (bytes == 0 || bytes == allocation->size));
}

} // namespace microcuda::api
