// Where each export leads on the chosen back end, and the hooks for initialisation and for finding entry points.
#include "libcuda/api/error_log.h"
#include "libcuda/api/forward/origins.h"
#include "libcuda/loader/loader.h"
#include "libcuda/loader/sealed_mode.h"
#include "libcuda/nvidia/backend.h"
#include "support/log.h"

#include <elf.h>

#include <algorithm>

namespace microcuda::api {
namespace forward {
namespace {

// By this, one copy of MicroCUDA knows not to take another for the vendor's library.
struct Note {
    Elf64_Nhdr header = {.n_namesz = sizeof nvidia::ownNoteName};
    char name[12] = "MicroCUDA";
};
[[gnu::section(".note.microcuda"), gnu::used, gnu::retain]] constexpr Note note;
static_assert(std::string_view(note.name) == nvidia::ownNoteName);

void explainOnce(const std::string &message) {
    static std::atomic<bool> wasExplained = false;
    if (!wasExplained.exchange(true))
        reportError(message);
}

CUresult refuseInit(const EntryPoint & /*entry*/, unsigned /*flags*/) {
    explainOnce(nvidia::backend().reason);
    return CUDA_ERROR_NO_DEVICE;
}

CUresult init(const EntryPoint &entry, unsigned flags) {
    const CUresult result = proceed(entry, flags);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_INVALID_VALUE && result != CUDA_ERROR_NOT_INITIALIZED)
        explainOnce(fmt::format("NVIDIA's driver has no usable GPU: {}; MICROCUDA_BACKEND=auto falls back to the CPU",
                                nvidia::nameOfResult(result)));
    return result;
}

CUresult getVersion(const EntryPoint &entry, int *version) {
    nvidia::check(proceed(entry, version));
    if (const int ceiling = loader::apiProfile().versionCeiling)
        *version = std::min(*version, ceiling);
    return CUDA_SUCCESS;
}

// The vendor decides what exists. The program then gets our export for it, so that no call goes round the pack.
template <class... Status>
CUresult getProcAddress(const EntryPoint &entry, const char *symbol, void **function, int version, cuuint64_t flags,
                        Status... status) {
    const CUresult result = proceed(entry, symbol, function, version, flags, status...);
    if (result != CUDA_SUCCESS || !*function)
        return result;
    void *known = *function;
    if (version > CUDA_VERSION && proceed(entry, symbol, &known, CUDA_VERSION, flags, Status()...) != CUDA_SUCCESS)
        known = nullptr;
    const bool perThread = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
    const std::string_view name = symbol;
    if (const EntryPoint *ours = known == *function ? findEntryPoint(name, version, perThread) : nullptr) {
        if (routeOf(*ours).vendor)
            *function = functionOf(*ours);
    } else if (loader::isSealed() &&
               (name.starts_with("cuModuleLoad") || name.starts_with("cuLibraryLoad") || name.starts_with("cuLink"))) {
        *function = nullptr;
        fail(ErrorCode::NotSupported, "this revision of {} is newer than MicroCUDA, and would bypass the pack", name);
    }
    return CUDA_SUCCESS;
}

void routeToVendor(std::span<Route> routes) {
    Hooks hooks;
    HOOK(cuInit, init);
    HOOK(cuDriverGetVersion, getVersion);
    HOOK(cuGetProcAddress, getProcAddress<>);
    HOOK(cuGetProcAddress_v2, getProcAddress<CUdriverProcAddressQueryResult *>);
    if (loader::isSealed() || followsKernels())
        addLoadingHooks(hooks);
    if (followsKernels()) {
        addLookupHooks(hooks);
        addLaunchHooks(hooks);
        addGraphHooks(hooks);
    }
    if (nvidia::mayHaveOverrides())
        addWriteHooks(hooks);

    const ApiProfile &profile = loader::apiProfile();
    const bool narrowsLookups = profile.versionCeiling != 0 || !profile.withheld.empty() || !profile.codes.empty();
    for (size_t index = 0; index < routes.size(); ++index) {
        const EntryPoint &entry = entryPoints()[index];
        const std::string_view name = entry.name;
        Route &route = routes[index];
        // Our own lookup applies the profile, and gives exports that are forwarded in their turn.
        route.isForwarded = !narrowsLookups || name != "cuGetProcAddress";
        // This one takes a structure by value, whose type we do not have.
        if (route.isForwarded && name != "cuEGLStreamProducerPresentFrame")
            route.vendor = nvidia::findVendorSymbol(entry.symbol);
        const std::string_view symbol = entry.symbol, revision = symbol.substr(0, symbol.find("_pt"));
        const auto hook = hooks.find(hooks.contains(revision) ? revision : name);
        if (route.vendor && hook != hooks.end())
            route.hook = hook->second;
    }
}

Route *makeRoutes() {
    const std::span routes(new Route[entryPoints().size()], entryPoints().size());
    const nvidia::Backend &backend = nvidia::backend();
    if (backend.kind == nvidia::Backend::Kind::Nvidia) {
        log(LogLevel::Info, fmt::format("running on NVIDIA's driver: {}", backend.reason));
        routeToVendor(routes);
    } else if (backend.kind == nvidia::Backend::Kind::Unusable) {
        const EntryPoint *entry = findEntryPoint("cuInit", CUDA_VERSION, false);
        routes[entry - entryPoints().data()] = {.isForwarded = true, .hook = hookFor<refuseInit>(&::cuInit)};
    }
    return routes.data();
}

} // namespace
} // namespace forward

const Route &routeOf(const EntryPoint &entry) noexcept {
    static const Route *const routes = forward::makeRoutes();
    return routes[&entry - entryPoints().data()];
}

} // namespace microcuda::api
