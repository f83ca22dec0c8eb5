// Initialisation, and finding entry points.
#include "libcuda/api/entry.h"
#include "libcuda/core/profile.h"
#include "support/log.h"

#include <algorithm>
#include <cstdlib>

namespace microcuda::api {
namespace {

int visibleVersion() {
    const int ceiling = loader::apiProfile().versionCeiling;
    return ceiling != 0 ? std::min(ceiling, device::driverVersion) : device::driverVersion;
}

// The list ends at its first entry that names no device, so only that entry matters to us.
bool isDeviceVisible() {
    const char *setting = std::getenv("CUDA_VISIBLE_DEVICES");
    if (!setting)
        return true;
    char *end = nullptr;
    return std::string_view(setting).starts_with("GPU-") || (std::strtol(setting, &end, 10) == 0 && end != setting);
}

std::span<const EntryPoint> formsOf(std::string_view name) {
    return std::ranges::equal_range(entryPoints(), name, {},
                                    [](const EntryPoint &entry) { return std::string_view(entry.name); });
}

} // namespace

const EntryPoint *findEntryPoint(std::string_view name, int version, bool perThread) {
    const auto forms = formsOf(name);
    perThread = perThread && std::ranges::any_of(forms, &EntryPoint::usesPerThreadStream);
    const EntryPoint *newest = nullptr;
    for (const EntryPoint &form : forms)
        if (form.version <= version && form.usesPerThreadStream == perThread)
            newest = &form;
    return newest;
}

ENTRY(cuInit, unsigned flags) {
    require(flags == 0);
    static const bool isVisible = isDeviceVisible();
    require(isVisible, CUDA_ERROR_NO_DEVICE);
    markInitialized();
}

ENTRY(cuDriverGetVersion, int &version) { version = visibleVersion(); }

ENTRY(cuGetProcAddress_v2, std::string_view name, void *&function, int version, cuuint64_t flags,
      CUdriverProcAddressQueryResult *status) {
    function = nullptr;
    storeIfWanted(status, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    if (version > visibleVersion())
        rejectUnlessProfileAllows(Refusal::FutureVersion, CUDA_ERROR_INVALID_VALUE);
    requireFlags(flags, CU_GET_PROC_ADDRESS_LEGACY_STREAM | CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    const bool perThread = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
    if (perThread)
        rejectUnlessProfileAllows(Refusal::PerThreadStream, CUDA_SUCCESS);

    if (formsOf(name).empty() || loader::apiProfile().withholds(name)) {
        rejectUnlessProfileAllows(Refusal::UnknownName, CUDA_SUCCESS);
        return;
    }
    if (const EntryPoint *form = findEntryPoint(name, version, perThread))
        function = functionOf(*form);
    storeIfWanted(status, function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
}

ENTRY(cuGetProcAddress, std::string_view name, void *&function, int version, cuuint64_t flags) {
    cuGetProcAddress_v2Body(name, function, version, flags, nullptr);
    require(function, CUDA_ERROR_NOT_FOUND);
}

// These tables are private, so we have none. NVRTC and nvJitLink ask for some and carry on; NVIDIA's runtime cannot,
// and its users must learn why.
ENTRY(cuGetExportTable, const void *&table, const CUuuid &id) {
    static constexpr std::string_view runtimesFirstRequest(
        "\x6b\xd5\xfb\x6c\x5b\xf4\xe7\x4a\x89\x87\xd9\x39\x12\xfd\x9d\xf9");
    static std::atomic<bool> wasExplained = false;
    table = nullptr;
    if (std::string_view(id.bytes, sizeof id.bytes) == runtimesFirstRequest && !wasExplained.exchange(true))
        log(LogLevel::Error,
            "this program uses NVIDIA's own CUDA runtime, which works only with NVIDIA's driver; link it "
            "with `-cudart shared`, or build it under `microcuda run`, so that it can use ours");
    reject(CUDA_ERROR_NOT_SUPPORTED);
}

} // namespace microcuda::api
