// Kernel launches, in the explicit forms and as the compiler spells <<<...>>>, and the queries about kernels.
#include "libcudart/entry_points.h"
#include "libcudart/forward.h"
#include "libcudart/registry.h"

#include <algorithm>
#include <array>
#include <climits>

namespace microcuda::runtime {
namespace {

// Too large a size must stay too large.
unsigned sharedBytes(size_t size) { return static_cast<unsigned>(std::min<size_t>(size, UINT_MAX)); }

CUlaunchConfig toDriver(const cudaLaunchConfig_t &config) {
    return {config.gridDim.x,
            config.gridDim.y,
            config.gridDim.z,
            config.blockDim.x,
            config.blockDim.y,
            config.blockDim.z,
            sharedBytes(config.dynamicSmemBytes),
            config.stream,
            convert<CUlaunchAttribute *>(config.attrs),
            config.numAttrs};
}

// A stack, because a launch's arguments are evaluated after its configuration and may launch kernels themselves. It has
// no destructor, so that launches from the program's own destructors still find it.
struct PendingLaunches {
    std::array<cudaLaunchConfig_t, 32> configs;
    size_t depth = 0;
};

constinit thread_local PendingLaunches pending{};

} // namespace

void cudaLaunchKernel(const void *func, dim3 grid, dim3 block, void **args, size_t sharedMem, cudaStream_t stream) {
    check(cuLaunchKernel(functionOf(func), grid.x, grid.y, grid.z, block.x, block.y, block.z, sharedBytes(sharedMem),
                         stream, args, nullptr));
}

void cudaLaunchCooperativeKernel(const void *func, dim3 grid, dim3 block, void **args, size_t sharedMem,
                                 cudaStream_t stream) {
    check(cuLaunchCooperativeKernel(functionOf(func), grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                    sharedBytes(sharedMem), stream, args));
}

void cudaLaunchKernelExC(Ordering ordering, const cudaLaunchConfig_t *config, const void *func, void **args) {
    CUlaunchConfig launch = toDriver(required(config));
    launch.hStream = ordering.orDefault(launch.hStream);
    check(cuLaunchKernelEx(&launch, functionOf(func), args, nullptr));
}

void cudaOccupancyMaxPotentialClusterSize(int *clusterSize, const void *func, const cudaLaunchConfig_t *config) {
    const CUlaunchConfig launch = toDriver(required(config));
    check(cuOccupancyMaxPotentialClusterSize(clusterSize, functionOf(func), &launch));
}

void cudaOccupancyMaxActiveClusters(int *numClusters, const void *func, const cudaLaunchConfig_t *config) {
    const CUlaunchConfig launch = toDriver(required(config));
    check(cuOccupancyMaxActiveClusters(numClusters, functionOf(func), &launch));
}

void cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *func) {
    require(attributes != nullptr);
    const auto get = [function = functionOf(func)](CUfunction_attribute attribute) {
        int value = 0;
        check(cuFuncGetAttribute(&value, attribute, function));
        return value;
    };
    *attributes = {
        .sharedSizeBytes = static_cast<size_t>(get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)),
        .constSizeBytes = static_cast<size_t>(get(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)),
        .localSizeBytes = static_cast<size_t>(get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)),
        .maxThreadsPerBlock = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .numRegs = get(CU_FUNC_ATTRIBUTE_NUM_REGS),
        .ptxVersion = get(CU_FUNC_ATTRIBUTE_PTX_VERSION),
        .binaryVersion = get(CU_FUNC_ATTRIBUTE_BINARY_VERSION),
        .cacheModeCA = get(CU_FUNC_ATTRIBUTE_CACHE_MODE_CA),
        .maxDynamicSharedSizeBytes = get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
        .preferredShmemCarveout = get(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT),
        .clusterDimMustBeSet = get(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET),
        .requiredClusterWidth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
        .requiredClusterHeight = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
        .requiredClusterDepth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH),
        .clusterSchedulingPolicyPreference = get(CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE),
        .nonPortableClusterSizeAllowed = get(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
    };
}

void cudaFuncSetAttribute(const void *func, cudaFuncAttribute attribute, int value) {
    check(forward(cuFuncSetAttribute, functionOf(func), attribute, value));
    // In NVIDIA's runtime this call clears the last error when it succeeds, so programs can try sizes until one fits.
    cudaGetLastError();
}

void cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute, int value, int device) {
    check(forward(cuKernelSetAttribute, attribute, value, kernel, device));
}

// The compiler's side of the interface, as crt/host_runtime.h and crt/device_functions.h declare it.
#pragma GCC visibility push(default)
extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t sharedMem, cudaStream_t stream) {
    if (pending.depth == pending.configs.size())
        return recordError(cudaErrorMemoryAllocation);
    pending.configs[pending.depth++] = {grid, block, sharedMem, stream};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *sharedMem, void *stream) {
    if (pending.depth == 0)
        return recordError(cudaErrorMissingConfiguration);
    const cudaLaunchConfig_t &config = pending.configs[--pending.depth];
    *grid = config.gridDim;
    *block = config.blockDim;
    *sharedMem = config.dynamicSmemBytes;
    *static_cast<cudaStream_t *>(stream) = config.stream;
    return cudaSuccess;
}

// A stub asks once, ignores a failure and passes the answer only to __cudaLaunchKernel. Answering with the stub's own
// address lets every launch report why its image does not load.
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub) {
    *kernel = asHandle<cudaKernel_t>(stub);
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **args, size_t sharedMem,
                               cudaStream_t stream) {
    return ::cudaLaunchKernel(kernel, grid, block, args, sharedMem, stream);
}

cudaError_t __cudaLaunchKernel_ptsz(cudaKernel_t kernel, dim3 grid, dim3 block, void **args, size_t sharedMem,
                                    cudaStream_t stream) {
    return ::cudaLaunchKernel(kernel, grid, block, args, sharedMem, orPerThread(stream));
}

} // extern "C"
#pragma GCC visibility pop

} // namespace microcuda::runtime
