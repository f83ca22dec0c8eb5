#include "libcuda/nvidia/override.h"

#include "libcuda/loader/sealed_mode.h"
#include "libcuda/nvidia/vendor.h"
#include "pack/bytes.h"
#include "pack/hashes.h"
#include "support/log.h"
#include "support/settings.h"

#include <algorithm>
#include <mutex>

namespace microcuda::nvidia {
namespace {

template <class Handle>
KernelDescription describeWith(CUresult (*query)(Handle, size_t, size_t *, size_t *), Handle handle, std::string name) {
    KernelDescription kernel = {.name = std::move(name)};
    for (size_t offset = 0, size = 0; query(handle, kernel.parameters.size(), &offset, &size) == CUDA_SUCCESS;) {
        kernel.parameters.push_back({.offset = static_cast<uint32_t>(offset), .size = static_cast<uint32_t>(size)});
        kernel.parameterBytes = offset + size;
    }
    return kernel;
}

// A library serves every context. Graphs may hold its kernels, so it is never unloaded.
CUlibrary libraryOf(const OverrideFile &file) {
    static auto &mutex = *new std::mutex;
    static auto &loaded = *new std::map<std::string, CUlibrary>;
    const std::scoped_lock lock(mutex);
    CUlibrary &library = loaded[digest(file.bytes)];
    if (!library) {
        const CUresult result =
            VENDOR(cuLibraryLoadData)(&library, file.bytes.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
        if (result != CUDA_SUCCESS)
            fail(ErrorCode::InvalidImage, "the override {} does not load: {}", file.name, nameOfResult(result));
    }
    return library;
}

// A loose override is a developer's experiment, so one that does not fit is reported and passed over.
std::shared_ptr<const Override> findLoose(const std::string &identity, const KernelDescription &kernel) try {
    const auto directory = setting("NATIVE_DIR");
    const Path path = Path(directory.value_or("")) / (kernel.name + ".cubin");
    if (std::error_code ignored; !directory || kernel.name.contains('/') || !std::filesystem::exists(path, ignored))
        return nullptr;
    if (loader::requiresSignature())
        fail(ErrorCode::InvalidImage,
             "the override {} is refused, since only signed code may run; seal it with `microcuda pack build --native`",
             path.native());
    const OverrideFile file(readFile(path), path);
    if (!file.isForImage(identity))
        fail(ErrorCode::InvalidImage, "the override {} was not written for the image {}", file.name, identity);
    if (const uint32_t architecture = currentArchitecture(); !file.target.runsOn(architecture))
        fail(ErrorCode::InvalidImage, "the override {} is for {}; build it for sm_{}", file.name, nameOf(file.target),
             architecture);
    return std::make_shared<Override>(file, kernel);
} catch (const Error &problem) {
    log(LogLevel::Error, fmt::format("{}; {} runs without it", problem.what(), kernel.name));
    return nullptr;
}

std::shared_ptr<const Override> findSealed(const std::string &identity, const KernelDescription &kernel) {
    if (!loader::isSealed())
        return nullptr;
    const VerifiedPack &pack = loader::sealedPack();
    std::map<GpuTarget, const PackFile *> usable;
    for (const Manifest::Override &sealed : pack.manifest().overrides)
        if (const auto target = gpuTargetNamed(sealed.machine);
            sealed.kernel == kernel.name && target && target->runsOn(currentArchitecture()))
            usable[*target] = &sealed.file;
    if (usable.empty())
        return nullptr;
    const PackFile &best = *usable.rbegin()->second;
    const OverrideFile file(pack.read(best), pack.directory() / best.path);
    return file.isForImage(identity) ? std::make_shared<Override>(file, kernel) : nullptr;
}

} // namespace

KernelDescription describe(CUfunction function, std::string name) {
    return describeWith(VENDOR(cuFuncGetParamInfo), function, std::move(name));
}

KernelDescription describe(CUkernel kernel, std::string name) {
    return describeWith(VENDOR(cuKernelGetParamInfo), kernel, std::move(name));
}

bool mayHaveOverrides() {
    const Manifest *manifest = loader::sealedManifest();
    const auto isForGpu = [](const Manifest::Override &sealed) { return gpuTargetNamed(sealed.machine).has_value(); };
    return setting("NATIVE_DIR") || (manifest && std::ranges::any_of(manifest->overrides, isForGpu));
}

std::shared_ptr<const Override> Override::find(const std::string &identity, const KernelDescription &kernel) {
    auto found = findLoose(identity, kernel);
    return found ? found : findSealed(identity, kernel);
}

Override::Override(const OverrideFile &file, KernelDescription kernel)
    : original(std::move(kernel)), declaration(file.declaration) {
    file.requireFit(original);
    for (const McGpuStep &step : file.steps()) {
        CUkernel handle = nullptr;
        if (VENDOR(cuLibraryGetKernel)(&handle, libraryOf(file), step.kernel) != CUDA_SUCCESS)
            fail(ErrorCode::InvalidImage, "the override {} has no extern \"C\" kernel {}", file.name, step.kernel);
        std::vector<Parameter> taken = describe(handle, step.kernel).parameters;
        if (taken.size() == original.parameters.size() + 1 && taken.back().size == sizeof(CUdeviceptr))
            taken.pop_back();
        if (!std::ranges::equal(taken, original.parameters, {}, &Parameter::size, &Parameter::size))
            fail(ErrorCode::InvalidImage, "{} in the override {} does not take the parameters of {}", step.kernel,
                 file.name, original.name);
        steps.emplace_back(step, handle);
    }
    log(LogLevel::Info, fmt::format("{} is overridden by {}", original.name, file.name));
}

std::vector<void *> Override::argumentsOf(void **parameters, void **extra) const {
    if (parameters && !extra)
        return std::vector(parameters, parameters + original.parameters.size());
    char *buffer = nullptr;
    size_t size = 0;
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = static_cast<char *>(extra[1]);
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1])
            size = *static_cast<size_t *>(extra[1]);
        else
            check(CUDA_ERROR_INVALID_VALUE);
    }
    if (parameters || (buffer ? size : 0) < original.parameterBytes)
        check(CUDA_ERROR_INVALID_VALUE);
    std::vector<void *> arguments(original.parameters.size());
    std::ranges::transform(original.parameters, arguments.begin(),
                           [&](const Parameter &parameter) { return buffer + parameter.offset; });
    return arguments;
}

size_t Override::resultBytes(const std::vector<void *> &arguments) const {
    size_t bytes = declaration.result_bytes;
    for (const uint32_t factor : declaration.result_factors)
        if (factor != 0 &&
            __builtin_mul_overflow(bytes, readAt<uint32_t>({static_cast<char *>(arguments[factor - 1]), 4}), &bytes))
            check(CUDA_ERROR_OUT_OF_MEMORY);
    return bytes;
}

void Override::launch(const CUlaunchConfig &requested, void **parameters, void **extra) const {
    std::vector<void *> arguments = argumentsOf(parameters, extra);
    CUdeviceptr prepared = 0;
    if (const size_t bytes = resultBytes(arguments))
        check(VENDOR(cuMemAllocAsync)(&prepared, bytes, requested.hStream));
    arguments.push_back(&prepared);

    CUresult result = CUDA_SUCCESS;
    for (const auto &[step, kernel] : steps) {
        Dim3 grid = {requested.gridDimX, requested.gridDimY, requested.gridDimZ};
        Dim3 block = {requested.blockDimX, requested.blockDimY, requested.blockDimZ};
        for (size_t axis = 0; axis < grid.size(); ++axis) {
            if (const uint64_t tile = step.tile[axis])
                grid[axis] = std::min<uint64_t>((uint64_t{grid[axis]} * block[axis] + tile - 1) / tile, UINT32_MAX);
            grid[axis] = step.grid[axis] ? step.grid[axis] : grid[axis];
            block[axis] = step.block[axis] ? step.block[axis] : block[axis];
        }
        result =
            VENDOR(cuLaunchKernel)(reinterpret_cast<CUfunction>(kernel), grid[0], grid[1], grid[2], block[0], block[1],
                                   block[2], requested.sharedMemBytes, requested.hStream, arguments.data(), nullptr);
        if (result != CUDA_SUCCESS)
            break;
    }
    const CUresult freed = prepared ? VENDOR(cuMemFreeAsync)(prepared, requested.hStream) : CUDA_SUCCESS;
    check(result);
    check(freed);
}

} // namespace microcuda::nvidia
