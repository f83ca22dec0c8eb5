// Queries about the device.
#include "libcuda/api/entry.h"
#include "libcuda/cpu/machine.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace microcuda::api {
namespace {

void copyTruncated(std::string_view text, char *buffer, int size) {
    require(buffer && size > 0);
    buffer[text.copy(buffer, size - 1)] = '\0';
}

// The only notification is of a memory budget, which this device does not have.
struct Subscription final : ObjectOf<Subscription, CUasyncCallbackHandle, CUDA_ERROR_INVALID_VALUE> {};

// The calls that relate two devices need two.
void rejectPair() { reject(CUDA_ERROR_INVALID_DEVICE); }

} // namespace

ENTRY(cuDeviceGetCount, int &count) { count = 1; }

ENTRY(cuDeviceGet, CUdevice &device, Device /*ordinal*/) { device = 0; }

ENTRY(cuDeviceGetName, char *name, int size, Device /*device*/) { copyTruncated("MicroCUDA CPU", name, size); }

ENTRY(cuDeviceGetUuid_v2, CUuuid &uuid, Device /*device*/) {
    std::memcpy(uuid.bytes, "MicroCUDA-CPU-00", sizeof uuid.bytes);
}

ENTRY(cuDeviceTotalMem_v2, size_t &bytes, Device /*device*/) { bytes = cpu::memoryBytes(); }

ENTRY(cuDeviceTotalMem, unsigned &bytes, Device /*device*/) {
    bytes = std::min<size_t>(cpu::memoryBytes(), UINT32_MAX);
}

ENTRY(cuDeviceGetAttribute, int &value, CUdevice_attribute attribute, Device /*device*/) {
    value = device::attribute(attribute);
}

ENTRY(cuDeviceComputeCapability, int &major, int &minor, Device /*device*/) {
    major = device::attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    minor = device::attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

ENTRY(cuDeviceGetProperties, CUdevprop &properties, Device /*device*/) {
    using device::attribute;
    properties = {
        .maxThreadsPerBlock = device::maxThreadsPerBlock,
        .maxThreadsDim = {device::maxThreadsPerBlock, device::maxThreadsPerBlock, device::maxBlockDepth},
        .maxGridSize = {device::maxGridWidth, device::maxGridHeight, device::maxGridHeight},
        .sharedMemPerBlock = device::sharedBytesPerBlock,
        .totalConstantMemory = attribute(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
        .SIMDWidth = attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
        .memPitch = device::maxPitch,
        .regsPerBlock = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
        .clockRate = attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
        .textureAlign = attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT),
    };
}

ENTRY(cuDeviceGetPCIBusId, char *id, int size, Device /*device*/) {
    constexpr std::string_view busId = "0000:00:00.0";
    copyTruncated(busId, id, size);
    require(static_cast<size_t>(size) > busId.size());
}

// The forms are domain:bus:device.function, with either end optional.
ENTRY(cuDeviceGetByPCIBusId, CUdevice &device, std::string_view id) {
    require(id.contains(':') && id.find_first_not_of("0123456789abcdefABCDEF:.") == std::string_view::npos);
    require(id.find_first_not_of("0:.") == std::string_view::npos, CUDA_ERROR_INVALID_DEVICE);
    device = 0;
}

ENTRY(cuDeviceGetExecAffinitySupport, int &isSupported, CUexecAffinityType type, Device /*device*/) {
    require(type == CU_EXEC_AFFINITY_TYPE_SM_COUNT);
    isSupported = 0;
}

ENTRY(cuDeviceGetHostAtomicCapabilities, unsigned *capabilities, const CUatomicOperation *operations, unsigned count,
      Device /*device*/) {
    require(capabilities && operations && count != 0);
    for (const CUatomicOperation operation : std::span(operations, count))
        require(operation >= 0 && operation < CU_ATOMIC_OPERATION_MAX);
    std::fill_n(capabilities, count,
                CU_ATOMIC_CAPABILITY_SIGNED | CU_ATOMIC_CAPABILITY_UNSIGNED | CU_ATOMIC_CAPABILITY_REDUCTION |
                    CU_ATOMIC_CAPABILITY_SCALAR_32 | CU_ATOMIC_CAPABILITY_SCALAR_64);
}

ENTRY(cuDeviceRegisterAsyncNotification, Device /*device*/, CUasyncCallback callback, void * /*data*/,
      CUasyncCallbackHandle &handle) {
    require(callback);
    handle = Subscription::create()->handle();
}

ENTRY(cuDeviceUnregisterAsyncNotification, Device /*device*/, Subscription &subscription) { subscription.destroy(); }

ENTRY(cuDeviceCanAccessPeer, int &canAccess, Device /*device*/, Device /*peer*/) { canAccess = 0; }

ENTRY(cuDeviceGetP2PAttribute, int & /*value*/, CUdevice_P2PAttribute /*attribute*/, Device /*from*/, Device /*to*/) {
    rejectPair();
}

ENTRY(cuDeviceGetP2PAtomicCapabilities, unsigned & /*capabilities*/, const CUatomicOperation & /*operations*/,
      unsigned /*count*/, Device /*from*/, Device /*to*/) {
    rejectPair();
}

} // namespace microcuda::api
