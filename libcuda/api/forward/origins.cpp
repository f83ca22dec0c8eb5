#include "libcuda/api/forward/origins.h"

#include "libcuda/loader/loader.h"
#include "support/settings.h"

#include <mutex>
#include <unordered_map>

namespace microcuda::api::forward {
namespace {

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

} // namespace

bool followsKernels() {
    static const bool follows = setting("RECORD") || nvidia::mayHaveOverrides();
    return follows;
}

void noteLoaded(const void *moduleOrLibrary, const std::string &identity) {
    if (followsKernels())
        origins().set(moduleOrLibrary, identity.empty() ? nullptr : std::make_shared<Origin>(identity));
}

OriginPtr originOf(const void *functionOrKernel) { return origins().find(functionOrKernel); }

OverridePtr noteLaunch(const OriginPtr &origin, Dim3 block) {
    if (!origin)
        return nullptr;
    if (uint64_t{block[0]} * block[1] * block[2] - 1 < device::maxThreadsPerBlock) // else the vendor will refuse it
        loader::recordLaunch(origin->identity, origin->kernel, block);
    return origin->replacement;
}

void addLookupHooks(Hooks &hooks) {
    HOOK(cuModuleGetFunction, lookUp<CUfunction, CUmodule>);
    HOOK(cuLibraryGetKernel, lookUp<CUkernel, CUlibrary>);
    HOOK(cuModuleEnumerateFunctions, enumerate<CUfunction, CUmodule>);
    HOOK(cuLibraryEnumerateKernels, enumerate<CUkernel, CUlibrary>);
    HOOK(cuLibraryGetModule, inherit<CUmodule, CUlibrary>);
    HOOK(cuKernelGetFunction, inherit<CUfunction, CUkernel>);
}

} // namespace microcuda::api::forward
