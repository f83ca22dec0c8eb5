#include "libcuda/core/pool.h"

#include "libcuda/check/mode.h"
#include "libcuda/core/device.h"
#include "libcuda/core/stream.h"
#include "libcuda/cpu/transfer.h"

#include <set>
#include <utility>

namespace microcuda {
namespace {

using Place = std::pair<CUmemLocationType, CUmemAllocationType>;

struct Pools {
    std::mutex mutex;
    std::map<Place, std::shared_ptr<Pool>> defaults, current;
    std::set<std::shared_ptr<Pool>> withExcess;
    std::atomic<bool> hasExcess = false;
};

Pools &pools() {
    static Pools &pools = *new Pools;
    return pools;
}

Place checkedPlace(CUmemLocation location, CUmemAllocationType type) {
    require(type == CU_MEM_ALLOCATION_TYPE_PINNED || type == CU_MEM_ALLOCATION_TYPE_MANAGED);
    require(location.type != CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
    if (type != CU_MEM_ALLOCATION_TYPE_MANAGED || location.type != CU_MEM_LOCATION_TYPE_NONE)
        device::checkLocation(location);
    return {location.type, type};
}

cpu::CommandPtr allPendingWork() {
    std::vector<cpu::CommandPtr> work;
    for (Context *context : Context::allActive())
        work.push_back(joined(context->pendingWork(Context::Streams::All)));
    return joined(std::move(work));
}

bool isReusePolicy(CUmemPool_attribute attribute) {
    return attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES &&
           attribute <= CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
}

} // namespace

Pool::Pool(const CUmemPoolProps &properties) : properties(properties) {
    checkedPlace(properties.location, properties.allocType);
    require(properties.handleTypes == CU_MEM_HANDLE_TYPE_NONE, CUDA_ERROR_NOT_SUPPORTED);
    require(!properties.win32SecurityAttributes);
}

std::shared_ptr<Pool> Pool::defaultFor(CUmemLocation location, CUmemAllocationType type) {
    const std::scoped_lock guard(pools().mutex);
    std::shared_ptr<Pool> &pool = pools().defaults[checkedPlace(location, type)];
    if (!pool) {
        pool = create(CUmemPoolProps{.allocType = type, .location = location});
        pool->isDefault = true;
    }
    return pool;
}

std::shared_ptr<Pool> Pool::currentFor(CUmemLocation location, CUmemAllocationType type) {
    std::unique_lock guard(pools().mutex);
    if (const auto found = pools().current.find(checkedPlace(location, type)); found != pools().current.end())
        return found->second;
    guard.unlock();
    return defaultFor(location, type);
}

void Pool::makeCurrentFor(CUmemLocation location, CUmemAllocationType type) {
    const Place place = checkedPlace(location, type);
    require(place == Place(properties.location.type, properties.allocType));
    const std::scoped_lock guard(pools().mutex);
    pools().current[place] = shared();
}

void Pool::onRetire() {
    {
        const std::scoped_lock guard(pools().mutex);
        std::erase_if(pools().current, [&](const auto &entry) { return entry.second.get() == this; });
    }
    const uint64_t nothing = 0;
    setAttribute(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &nothing);
    trimTo(nothing);
}

void Pool::releaseExcess() {
    if (!pools().hasExcess)
        return;
    const std::scoped_lock guard(pools().mutex);
    std::erase_if(pools().withExcess, [](const std::shared_ptr<Pool> &pool) {
        uint64_t threshold = 0;
        pool->getAttribute(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
        return pool->trimTo(threshold);
    });
    pools().hasExcess = !pools().withExcess.empty();
}

// A block that another stream may still use is worth waiting for only when there is no other memory.
std::optional<Pool::Spare> Pool::takeSpare(size_t bytes, const Stream &stream) {
    if (check::isOn())
        return std::nullopt; // a stale pointer to it would look valid
    const bool isShort = bytes > Charge::available();
    for (auto next = spare.lower_bound(bytes); next != spare.end() && (isShort || next->first / 2 <= bytes); ++next)
        if (isShort || next->second.stream == stream.id || cpu::isDone(next->second.lastUse))
            return std::move(spare.extract(next).mapped());
    return std::nullopt;
}

CUdeviceptr Pool::allocate(size_t bytes, Stream &stream) {
    if (bytes > Charge::available() || check::isOn())
        trimTo(0);
    std::unique_lock guard(mutex);
    require(properties.maxSize == 0 || bytes <= cpu::roundUp(properties.maxSize, size_t{32} << 20) - used.current,
            CUDA_ERROR_OUT_OF_MEMORY);
    const std::optional<Spare> reused = takeSpare(bytes, stream);
    const std::shared_ptr<DeviceMemory> block = reused ? reused->block : std::make_shared<DeviceMemory>(bytes);
    reserved.add(reused ? 0 : bytes);
    used.add(bytes);
    guard.unlock();
    if (reused) {
        const cpu::CommandPtr clear = cpu::fillCommand({.start = block->data(), .owner = block}, 0, {.width = bytes});
        clear->follow(reused->lastUse);
        stream.append(clear);
    }

    using enum Allocation::Residence;
    const auto pinned = properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE ? Device : Host;
    const AllocationPtr allocation =
        describeAllocation(Allocation::Origin::Pool,
                           properties.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED ? Managed : pinned, nullptr, block);
    allocation->size = bytes;
    allocation->pool = shared();
    return addAllocation(allocation);
}

void Pool::free(const Allocation &allocation, Stream *stream) {
    const auto block = std::static_pointer_cast<DeviceMemory>(allocation.backing);
    Spare freed{
        .block = block, .lastUse = stream ? stream->fence() : allPendingWork(), .stream = stream ? stream->id : 0};
    const std::scoped_lock guard(pools().mutex, mutex);
    used.current -= allocation.size;
    spare.emplace(block->size(), std::move(freed));
    pools().withExcess.insert(shared());
    pools().hasExcess = true;
}

bool Pool::trimTo(uint64_t bytes) {
    const std::scoped_lock guard(mutex);
    bool isHeldUp = false;
    for (auto next = spare.begin(); next != spare.end() && reserved.current - next->first >= bytes;) {
        const bool isFree = cpu::isDone(next->second.lastUse);
        isHeldUp = isHeldUp || !isFree;
        reserved.current -= isFree ? next->first : 0;
        next = isFree ? spare.erase(next) : std::next(next);
    }
    return !isHeldUp;
}

void Pool::getAttribute(CUmemPool_attribute attribute, void *value) {
    const std::scoped_lock guard(mutex);
    if (isReusePolicy(attribute)) {
        *static_cast<int *>(value) = reusePolicies.try_emplace(attribute, 1).first->second;
        return;
    }
    const std::array counters = {releaseThreshold, reserved.current, reserved.high, used.current, used.high};
    const size_t index = attribute - CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    require(index < counters.size());
    *static_cast<uint64_t *>(value) = counters[index];
}

void Pool::setAttribute(CUmemPool_attribute attribute, const void *value) {
    const std::scoped_lock guard(pools().mutex, mutex);
    if (isReusePolicy(attribute)) {
        reusePolicies[attribute] = *static_cast<const int *>(value) != 0 ? 1 : 0;
    } else if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
        releaseThreshold = *static_cast<const uint64_t *>(value);
        pools().withExcess.insert(shared());
        pools().hasExcess = true;
    } else {
        require(attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH || attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH);
        require(*static_cast<const uint64_t *>(value) == 0);
        Watermark &mark = attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH ? used : reserved;
        mark.high = mark.current;
    }
}

bool Pool::isAt(CUmemLocation location) const {
    device::checkLocation(location);
    return properties.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED ||
           (location.type == CU_MEM_LOCATION_TYPE_DEVICE) == (properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE);
}

CUmemAccess_flags Pool::accessFrom(CUmemLocation location) {
    const std::scoped_lock guard(mutex);
    return isAt(location) ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : remoteAccess;
}

void Pool::setAccess(const CUmemAccessDesc &access) {
    device::checkLocation(access.location, CUDA_ERROR_INVALID_DEVICE);
    checkAccessFlags(access.flags);
    require(access.flags != CU_MEM_ACCESS_FLAGS_PROT_READ, CUDA_ERROR_NOT_SUPPORTED);
    if (isAt(access.location)) {
        require(access.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE, CUDA_ERROR_INVALID_DEVICE);
        return;
    }
    require(access.location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
    const std::scoped_lock guard(mutex);
    remoteAccess = access.flags;
}

} // namespace microcuda
