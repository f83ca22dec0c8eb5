// Launches in a stream: each is recorded, and an override takes it if there is one.
#include "libcuda/api/forward/origins.h"

namespace microcuda::api::forward {
namespace {

// Gives true if an override took the launch.
bool launchOverride(const EntryPoint &entry, CUlaunchConfig config, CUfunction function, void **parameters,
                    void **extra) {
    const OverridePtr replacement =
        noteLaunch(originOf(function), {config.blockDimX, config.blockDimY, config.blockDimZ});
    if (!replacement)
        return false;
    if (!config.hStream && entry.usesPerThreadStream)
        config.hStream = CU_STREAM_PER_THREAD;
    replacement->launch(config, parameters, extra);
    return true;
}

CUresult launch(const EntryPoint &entry, CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ,
                unsigned x, unsigned y, unsigned z, unsigned shared, CUstream stream, void **parameters, void **extra) {
    if (launchOverride(entry, {gridX, gridY, gridZ, x, y, z, shared, stream}, function, parameters, extra))
        return CUDA_SUCCESS;
    return proceed(entry, function, gridX, gridY, gridZ, x, y, z, shared, stream, parameters, extra);
}

CUresult launchConfigured(const EntryPoint &entry, const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra) {
    if (config && launchOverride(entry, *config, function, parameters, extra))
        return CUDA_SUCCESS;
    return proceed(entry, config, function, parameters, extra);
}

CUresult launchCooperative(const EntryPoint &entry, CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ,
                           unsigned x, unsigned y, unsigned z, unsigned shared, CUstream stream, void **parameters) {
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}};
    if (launchOverride(entry, {gridX, gridY, gridZ, x, y, z, shared, stream, &cooperative, 1}, function, parameters,
                       nullptr))
        return CUDA_SUCCESS;
    return proceed(entry, function, gridX, gridY, gridZ, x, y, z, shared, stream, parameters);
}

} // namespace

void addLaunchHooks(Hooks &hooks) {
    HOOK(cuLaunchKernel, launch);
    HOOK(cuLaunchKernelEx, launchConfigured);
    HOOK(cuLaunchCooperativeKernel, launchCooperative);
}

} // namespace microcuda::api::forward
