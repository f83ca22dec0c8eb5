// Implicit initialisation, and the calls that choose, configure and reset a thread's device.
#include "libcudart/context.h"

#include "libcudart/entry_points.h"
#include "libcudart/registry.h"

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

namespace microcuda::runtime {
namespace {

// The runtime holds one reference to each primary context that it has started.
class PrimaryContexts {
public:
    CUcontext start(CUdevice device) {
        const std::scoped_lock lock(mutex);
        Primary &primary = primaries[device];
        unsigned flags = 0;
        int isActive = 0;
        check(cuDevicePrimaryCtxGetState(device, &flags, &isActive));
        if (!primary.isRetained || !isActive) {
            release(device);
            // After a kernel's fault the driver repeats that, where NVIDIA's runtime blames the device.
            const CUresult result = cuDevicePrimaryCtxRetain(&primary.context, device);
            require(result < CUDA_ERROR_ILLEGAL_ADDRESS || result > CUDA_ERROR_LAUNCH_FAILED,
                    cudaErrorDevicesUnavailable);
            check(result);
            primary.isRetained = true;
        }
        return primary.context;
    }

    void reset(CUdevice device) {
        const std::scoped_lock lock(mutex);
        check(cuDevicePrimaryCtxReset(device));
        release(device);
    }

    // Works for a context that has been reset, which the driver no longer answers for.
    std::optional<CUdevice> deviceOf(CUcontext context) {
        const std::scoped_lock lock(mutex);
        for (const auto &[device, primary] : primaries)
            if (primary.context == context)
                return device;
        return std::nullopt;
    }

private:
    struct Primary {
        CUcontext context = nullptr;
        bool isRetained = false;
    };

    void release(CUdevice device) {
        if (std::exchange(primaries[device].isRetained, false))
            (void)cuDevicePrimaryCtxRelease(device);
    }

    std::mutex mutex;
    std::map<CUdevice, Primary> primaries;
};

// Never destroyed: the program's own destructors still call us.
PrimaryContexts &primaryContexts() {
    static auto *contexts = new PrimaryContexts;
    return *contexts;
}

thread_local int chosenDevice = 0;

bool isUsable(CUcontext context) {
    unsigned long long id = 0;
    const CUresult result = cuCtxGetId(context, &id);
    return result != CUDA_ERROR_CONTEXT_IS_DESTROYED && result != CUDA_ERROR_INVALID_CONTEXT;
}

// Every mapping is visible to the device, so the driver has no use for cudaDeviceMapHost.
void setFlags(CUdevice device, unsigned flags) {
    require((flags & ~unsigned{cudaDeviceMask}) == 0);
    check(cuDevicePrimaryCtxSetFlags(device, flags & ~unsigned{cudaDeviceMapHost}));
}

} // namespace

CUcontext currentContext() {
    CUcontext context = nullptr;
    CUresult result = cuCtxGetCurrent(&context);
    if (result == CUDA_ERROR_NOT_INITIALIZED)
        result = cuInit(0);
    check(result);
    return context;
}

CUdevice currentDevice() {
    CUcontext context = currentContext();
    CUdevice device = 0;
    if (context && cuCtxGetDevice(&device) == CUDA_SUCCESS)
        return device;
    return (context ? primaryContexts().deviceOf(context) : std::nullopt).value_or(chosenDevice);
}

CUdevice deviceAt(int ordinal) {
    CUdevice device = 0;
    check(cuDeviceGet(&device, ordinal));
    return device;
}

CUcontext primaryContext(int ordinal) {
    watchForExit();
    return primaryContexts().start(deviceAt(ordinal));
}

void prepareThread(Needs needs) {
    if (needs == Needs::Nothing)
        return;
    CUcontext context = currentContext();
    if (needs == Needs::Driver || (context && isUsable(context)))
        return;
    // A primary context starts again after a reset; a context that the program destroyed stays its problem.
    const std::optional<CUdevice> device = context ? primaryContexts().deviceOf(context) : chosenDevice;
    if (device)
        check(cuCtxSetCurrent(primaryContext(*device)));
}

void cudaSetDevice(int device) {
    check(cuCtxSetCurrent(primaryContext(device)));
    chosenDevice = device;
}

void cudaGetDevice(int *device) { required(device) = currentDevice(); }

void cudaInitDevice(int device, unsigned deviceFlags, unsigned flags) {
    require(flags == 0 || flags == cudaInitDeviceFlagsAreValid);
    if (flags)
        setFlags(deviceAt(device), deviceFlags);
    primaryContext(device);
}

void cudaSetValidDevices(int *devices, int count) {
    require(count >= 0 && (devices || count == 0));
    int present = 0;
    check(cuDeviceGetCount(&present));
    require(count <= present);
    for (const int ordinal : std::span(devices, count))
        deviceAt(ordinal);
    chosenDevice = count ? devices[0] : 0;
}

void cudaSetDeviceFlags(unsigned flags) { setFlags(currentDevice(), flags); }

void cudaGetDeviceFlags(unsigned *flags) {
    require(flags != nullptr);
    int isActive = 0;
    if (!currentContext() || cuCtxGetFlags(flags) != CUDA_SUCCESS)
        check(cuDevicePrimaryCtxGetState(currentDevice(), flags, &isActive));
    *flags |= cudaDeviceMapHost;
}

// In NVIDIA's runtime, a thread that has not used a device has nothing to reset.
void cudaDeviceReset() {
    if (currentContext())
        primaryContexts().reset(currentDevice());
}

void cudaDeviceEnablePeerAccess(int peerDevice, unsigned flags) {
    check(cuCtxEnablePeerAccess(primaryContext(peerDevice), flags));
}

void cudaDeviceDisablePeerAccess(int peerDevice) { check(cuCtxDisablePeerAccess(primaryContext(peerDevice))); }

} // namespace microcuda::runtime
