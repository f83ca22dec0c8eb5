// Follows the vendor's handles from an image to its launches, in order to record those and to apply overrides.
#include "libcuda/api/forward/hook.h"
#include "libcuda/loader/loader.h"
#include "libcuda/nvidia/override.h"
#include "support/settings.h"

#include <mutex>
#include <unordered_map>

namespace microcuda::api::forward {
namespace {

// What a module, library, function or kernel came from. The first two have only an identity.
struct Origin {
    std::string identity;
    std::string kernel;
    std::shared_ptr<const nvidia::Override> replacement;
};
using OriginPtr = std::shared_ptr<const Origin>;

// The vendor reuses the addresses of dead handles, so each call that gives one out overwrites its entry.
class Origins {
public:
    OriginPtr find(const void *handle) {
        const std::scoped_lock lock(mutex);
        const auto found = table.find(handle);
        return found == table.end() ? nullptr : found->second;
    }

    void set(const void *handle, OriginPtr origin) {
        const std::scoped_lock lock(mutex);
        table[handle] = std::move(origin);
    }

private:
    std::mutex mutex;
    std::unordered_map<const void *, OriginPtr> table;
};

Origins &origins() {
    static auto &value = *new Origins;
    return value;
}

template <class Handle>
void noteKernel(Handle handle, const void *owner, const char *name) {
    const OriginPtr image = origins().find(owner);
    const OriginPtr known = origins().find(handle);
    if (image && known && known->identity == image->identity && known->kernel == name)
        return;
    origins().set(handle, nullptr);
    if (!image)
        return;
    Origin origin = {image->identity, name};
    if (nvidia::mayHaveOverrides())
        origin.replacement = nvidia::Override::find(origin.identity, nvidia::describe(handle, name));
    origins().set(handle, std::make_shared<Origin>(std::move(origin)));
}

template <class Handle, class Owner>
CUresult lookUp(const EntryPoint &entry, Handle *handle, Owner owner, const char *name) {
    nvidia::check(proceed(entry, handle, owner, name));
    noteKernel(*handle, owner, name);
    return CUDA_SUCCESS;
}

template <class Handle, class Owner>
CUresult enumerate(const EntryPoint &entry, Handle *handles, unsigned capacity, Owner owner) {
    nvidia::check(proceed(entry, handles, capacity, owner));
    constexpr bool isLibrary = std::is_same_v<Owner, CUlibrary>;
    unsigned count = 0;
    if constexpr (isLibrary)
        nvidia::check(VENDOR(cuLibraryGetKernelCount)(&count, owner));
    else
        nvidia::check(VENDOR(cuModuleGetFunctionCount)(&count, owner));
    for (Handle handle : std::span(handles, std::min(count, capacity))) {
        const char *name = nullptr;
        if constexpr (isLibrary)
            nvidia::check(VENDOR(cuKernelGetName)(&name, handle));
        else
            nvidia::check(VENDOR(cuFuncGetName)(&name, handle));
        noteKernel(handle, owner, name);
    }
    return CUDA_SUCCESS;
}

// For a library's module, and a kernel's function.
template <class Handle, class Parent>
CUresult inherit(const EntryPoint &entry, Handle *handle, Parent parent) {
    nvidia::check(proceed(entry, handle, parent));
    origins().set(*handle, origins().find(parent));
    return CUDA_SUCCESS;
}

// Records the launch, and gives its override if it has one.
std::shared_ptr<const nvidia::Override> noteLaunch(CUfunction function, Dim3 block) {
    const OriginPtr origin = origins().find(function);
    if (!origin)
        return nullptr;
    if (uint64_t{block[0]} * block[1] * block[2] - 1 < 1024) // else the vendor is about to refuse it
        loader::recordLaunch(origin->identity, origin->kernel, block);
    return origin->replacement;
}

// Gives true if an override took the launch. Attributes speak of the original's shape, so a launch with any keeps it.
bool launchOverride(const EntryPoint &entry, CUlaunchConfig config, CUfunction function, void **parameters,
                    void **extra) {
    const auto replacement = noteLaunch(function, {config.blockDimX, config.blockDimY, config.blockDimZ});
    if (!replacement || config.numAttrs != 0)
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
    noteLaunch(function, {x, y, z});
    return proceed(entry, function, gridX, gridY, gridZ, x, y, z, shared, stream, parameters);
}

} // namespace

bool followsKernels() {
    static const bool follows = setting("RECORD") || nvidia::mayHaveOverrides();
    return follows;
}

void noteLoaded(const void *moduleOrLibrary, const std::string &identity) {
    if (followsKernels())
        origins().set(moduleOrLibrary, identity.empty() ? nullptr : std::make_shared<Origin>(identity));
}

void addLaunchHooks(Hooks &hooks) {
    if (!followsKernels())
        return;
    HOOK(cuModuleGetFunction, lookUp<CUfunction, CUmodule>);
    HOOK(cuLibraryGetKernel, lookUp<CUkernel, CUlibrary>);
    HOOK(cuModuleEnumerateFunctions, enumerate<CUfunction, CUmodule>);
    HOOK(cuLibraryEnumerateKernels, enumerate<CUkernel, CUlibrary>);
    HOOK(cuLibraryGetModule, inherit<CUmodule, CUlibrary>);
    HOOK(cuKernelGetFunction, inherit<CUfunction, CUkernel>);
    HOOK(cuLaunchKernel, launch);
    HOOK(cuLaunchKernelEx, launchConfigured);
    HOOK(cuLaunchCooperativeKernel, launchCooperative);
}

} // namespace microcuda::api::forward
