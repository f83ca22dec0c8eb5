#include "libcuda/nvidia/override.h"

#include "libcuda/loader/sealed_mode.h"
#include "libcuda/nvidia/vendor.h"
#include "pack/bytes.h"
#include "pack/hashes.h"
#include "support/log.h"
#include "support/settings.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <span>
#include <utility>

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
    const std::optional<Path> path = loader::looseOverride(kernel.name, "cubin");
    if (!path)
        return nullptr;
    const OverrideFile file(readFile(*path), *path);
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

// Declarations count parameters from 1.
template <class Value>
Value parameter(const std::vector<void *> &arguments, uint32_t number) {
    return readAt<Value>({static_cast<char *>(arguments[number - 1]), sizeof(Value)});
}

// For a launch's configuration or a kernel node's parameters, which name these fields alike.
template <class Launch>
Launch shaped(Launch launch, const McGpuStep &step) {
    const std::array grid = {&launch.gridDimX, &launch.gridDimY, &launch.gridDimZ};
    const std::array block = {&launch.blockDimX, &launch.blockDimY, &launch.blockDimZ};
    for (size_t axis = 0; axis < grid.size(); ++axis) {
        if (const uint64_t tile = step.tile[axis])
            *grid[axis] = std::min<uint64_t>((uint64_t{*grid[axis]} * *block[axis] + tile - 1) / tile, UINT32_MAX);
        if (step.grid[axis] != 0)
            *grid[axis] = step.grid[axis];
        if (step.block[axis] != 0)
            *block[axis] = step.block[axis];
    }
    return launch;
}

// Whether a step gets an attribute of the program's launch.
bool carriesOver(CUlaunchAttributeID attribute, const McGpuStep &step, bool isMain, bool isLast) {
    const auto isUnset = [](std::span<const uint32_t> sides) { return std::ranges::max(sides) == 0; };
    switch (attribute) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
        return isMain;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION: // it must divide the grid
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
        return isMain && isUnset(step.grid) && isUnset(step.tile);
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
    case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
        return isLast;
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION: // a step need not be written to start early
        return false;
    default:
        return true;
    }
}

// The program can raise the limit of dynamic shared memory only for the original.
void allowSharedBytes(CUkernel kernel, unsigned bytes) {
    if (bytes == 0)
        return;
    constexpr CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int allowed = 0;
    check(VENDOR(cuKernelGetAttribute)(&allowed, limit, kernel, currentDevice()));
    if (std::cmp_greater(bytes, allowed))
        check(VENDOR(cuKernelSetAttribute)(limit, static_cast<int>(bytes), kernel, currentDevice()));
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
            reject();
    }
    require(!parameters && (buffer ? size : 0) >= original.parameterBytes);
    std::vector<void *> arguments(original.parameters.size());
    std::ranges::transform(original.parameters, arguments.begin(),
                           [&](const Parameter &parameter) { return buffer + parameter.offset; });
    return arguments;
}

PreparePlan Override::planFor(const std::vector<void *> &arguments) const {
    const auto scaled = [&](size_t bytes, std::span<const uint32_t> factors) {
        for (const uint32_t factor : factors)
            if (factor != 0)
                bytes = checkedProduct(bytes, parameter<uint32_t>(arguments, factor), CUDA_ERROR_OUT_OF_MEMORY);
        return bytes;
    };
    return {.maker = steps.front().kernel,
            .key = declaration.key != 0 ? parameter<CUdeviceptr>(arguments, declaration.key) : 0,
            .keyBytes = scaled(declaration.key_bytes, declaration.key_factors),
            .resultBytes = std::max<size_t>(scaled(declaration.result_bytes, declaration.result_factors), 1)};
}

void Override::launchStep(size_t index, const CUlaunchConfig &requested, std::vector<void *> arguments,
                          CUdeviceptr prepared) const {
    const auto &[declared, kernel] = steps[index];
    CUlaunchConfig config = shaped(requested, declared);
    std::vector<CUlaunchAttribute> attributes;
    std::ranges::copy_if(std::span(requested.attrs, requested.numAttrs), std::back_inserter(attributes),
                         [&](const CUlaunchAttribute &attribute) {
                             return carriesOver(attribute.id, declared, index == mainStep(), index + 1 == steps.size());
                         });
    config.attrs = attributes.data();
    config.numAttrs = attributes.size();
    arguments.push_back(&prepared);
    allowSharedBytes(kernel, config.sharedMemBytes);
    check(VENDOR(cuLaunchKernelEx)(&config, reinterpret_cast<CUfunction>(kernel), arguments.data(), nullptr));
}

void Override::launch(const CUlaunchConfig &requested, void **parameters, void **extra) const {
    require(requested.attrs || requested.numAttrs == 0);
    const std::vector<void *> arguments = argumentsOf(parameters, extra);
    const auto prepare = [&](CUdeviceptr prepared) { launchStep(0, requested, arguments, prepared); };
    const auto use = [&](CUdeviceptr prepared) {
        for (size_t index = mainStep(); index < steps.size(); ++index)
            launchStep(index, requested, arguments, prepared);
    };
    if (*declaration.prepare.kernel)
        withPreparedResult(planFor(arguments), requested.hStream, prepare, use);
    else
        use(0);
}

Override::Nodes Override::nodesFor(const CUDA_KERNEL_NODE_PARAMS &requested, std::shared_ptr<GraphMemory> spare) const {
    Nodes nodes = {.mainStep = mainStep(), .arguments = argumentsOf(requested.kernelParams, requested.extra)};
    static CUdeviceptr nothing = 0;
    if (*declaration.prepare.kernel) {
        const size_t bytes = planFor(nodes.arguments).resultBytes;
        nodes.prepared = spare && spare->bytes >= bytes ? std::move(spare) : std::make_shared<GraphMemory>(bytes);
    }
    nodes.arguments.push_back(nodes.prepared ? &nodes.prepared->address : &nothing);
    for (const auto &[declared, kernel] : steps) {
        CUDA_KERNEL_NODE_PARAMS &node = nodes.steps.emplace_back(shaped(requested, declared));
        check(VENDOR(cuKernelGetFunction)(&node.func, kernel));
        allowSharedBytes(kernel, node.sharedMemBytes);
        node.kernelParams = nodes.arguments.data();
        node.extra = nullptr;
        node.kern = nullptr;
    }
    return nodes;
}

} // namespace microcuda::nvidia
