#include "libcuda/core/override.h"

#include "libcuda/core/launch.h"
#include "libcuda/cpu/override_job.h"
#include "libcuda/cpu/prepared_results.h"
#include "libcuda/loader/loader.h"
#include "libcuda/loader/sealed_mode.h"
#include "support/error.h"
#include "support/log.h"

namespace microcuda {
namespace {

using loader::OverrideFile;

// A loose override is a developer's experiment, so one that does not fit is reported and passed over.
std::optional<OverrideFile> findLoose(const std::string &identity, const KernelDescription &kernel) try {
    const std::optional<Path> path = loader::looseOverride(kernel.name, "so");
    if (!path)
        return std::nullopt;
    OverrideFile file(readFile(*path), *path);
    if (!file.isForImage(identity))
        fail(ErrorCode::InvalidImage, "the override {} was written for the image {}, not for {}", file.name,
             file.declaration->image, identity);
    file.requireFit(kernel);
    return file;
} catch (const Error &problem) {
    log(LogLevel::Error, fmt::format("{}; {} runs without it", problem.what(), kernel.name));
    return std::nullopt;
}

std::optional<OverrideFile> findSealed(const std::string &identity, const KernelDescription &kernel) {
    if (!loader::isSealed())
        return std::nullopt;
    const VerifiedPack &pack = loader::sealedPack();
    for (const Manifest::Override &sealed : pack.manifest().overrides) {
        if (sealed.kernel != kernel.name || sealed.machine != loader::hostMachine)
            continue;
        OverrideFile file(pack.read(sealed.file), pack.directory() / sealed.file.path);
        if (!file.isForImage(identity))
            break; // it is for another module's kernel of this name
        file.requireFit(kernel);
        return file;
    }
    return std::nullopt;
}

uint64_t allocationOf(const McPreparePlan &plan) {
    const CUdeviceptr start = addressOf(plan.key);
    const AllocationPtr allocation = findAllocation(start);
    return allocation && allocation->contains(start, plan.key_bytes) ? allocation->id : 0;
}

} // namespace

std::shared_ptr<const Override> Override::find(const LoadedModule &module, const KernelDescription &kernel) {
    const std::string &identity = loader::identityOf(module);
    std::optional<OverrideFile> file = findLoose(identity, kernel);
    if (!file)
        file = findSealed(identity, kernel);
    if (!file)
        return nullptr;
    log(LogLevel::Info, fmt::format("{} is overridden by {}", kernel.name, file->name));
    return std::make_shared<Override>(std::move(*file), kernel.name);
}

Override::~Override() { cpu::forgetPreparedBy(this); }

cpu::CommandPtr Override::command(const KernelLaunch &launch) const {
    const auto &[grid, block, dynamicSharedBytes] = launch.shape;
    return cpu::overrideCommand({.declaration = file.declaration.get(),
                                 .kernel = kernel,
                                 .grid = {grid[0], grid[1], grid[2]},
                                 .block = {block[0], block[1], block[2]},
                                 .dynamicSharedBytes = dynamicSharedBytes,
                                 .parameters = launch.parameters,
                                 .owner = shared_from_this()},
                                allocationOf);
}

} // namespace microcuda
