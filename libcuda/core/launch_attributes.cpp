#include "libcuda/core/launch_attributes.h"

#include "libcuda/core/device.h"

#include <algorithm>

namespace microcuda {
namespace {

void checkHolder(LaunchAttributes::Holder holder, CUlaunchAttributeID id) {
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING:
        return;
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
        return require(holder == LaunchAttributes::OfStream);
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return require(holder != LaunchAttributes::OfStream);
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
    case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
        return require(holder == LaunchAttributes::OfLaunch);
    default:
        reject();
    }
}

void checkValue(CUlaunchAttributeID id, const CUlaunchAttributeValue &value) {
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW: {
        const CUaccessPolicyWindow &window = value.accessPolicyWindow;
        return require(window.hitRatio >= 0 && window.hitRatio <= 1 &&
                       window.hitProp <= CU_ACCESS_PROPERTY_PERSISTING &&
                       window.missProp < CU_ACCESS_PROPERTY_PERSISTING);
    }
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
        return require(value.syncPolicy >= CU_SYNC_POLICY_AUTO && value.syncPolicy <= CU_SYNC_POLICY_BLOCKING_SYNC);
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION: // clusters came with compute capability 9.0
        return require(std::max({value.clusterDim.x, value.clusterDim.y, value.clusterDim.z}) <= 1,
                       CUDA_ERROR_INVALID_CLUSTER_SIZE);
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
        return require(value.clusterSchedulingPolicyPreference <= CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING);
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
        return require(value.memSyncDomain <= CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE);
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
        return require(value.deviceUpdatableKernelNode.deviceUpdatable == 0, CUDA_ERROR_NOT_SUPPORTED);
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return require(value.sharedMemCarveout <= 100 || value.sharedMemCarveout == UINT32_MAX);
    default:
        return;
    }
}

} // namespace

void LaunchAttributes::set(Holder holder, CUlaunchAttributeID id, const CUlaunchAttributeValue &value) {
    checkHolder(holder, id);
    checkValue(id, value);
    std::erase_if(values, [&](const CUlaunchAttribute &old) { return old.id == id; });
    values.push_back({.id = id, .value = value});
    if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        values.back().value.priority = std::clamp(value.priority, device::greatestPriority, device::leastPriority);
}

CUlaunchAttributeValue LaunchAttributes::get(Holder holder, CUlaunchAttributeID id) const {
    checkHolder(holder, id);
    return valueOf(id);
}

bool LaunchAttributes::has(CUlaunchAttributeID id) const {
    return std::ranges::find(values, id, &CUlaunchAttribute::id) != values.end();
}

CUlaunchAttributeValue LaunchAttributes::valueOf(CUlaunchAttributeID id) const {
    if (const auto found = std::ranges::find(values, id, &CUlaunchAttribute::id); found != values.end())
        return found->value;
    CUlaunchAttributeValue initial{};
    if (id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY)
        initial.priority = -1; // the first word, and no policy that has a name
    return initial;
}

} // namespace microcuda
