#include "libcuda/loader/loader.h"

#include "libcuda/check/mode.h"
#include "libcuda/loader/open_mode.h"
#include "libcuda/loader/sealed_mode.h"
#include "pack/host_binary.h"
#include "pack/recording.h"
#include "support/error.h"
#include "support/log.h"
#include "support/settings.h"

#include <array>
#include <mutex>
#include <unordered_map>

namespace microcuda::loader {
namespace {

// Runs `step` on the recording's folder, if there is one. A recording that fails must not stop the program.
template <class Step>
void record(Step step) try {
    static const Path *const directory = []() -> const Path * {
        const auto chosen = setting("RECORD");
        return chosen ? new Path(std::filesystem::absolute(*chosen)) : nullptr;
    }();
    if (directory)
        step(*directory);
} catch (const std::runtime_error &problem) {
    reportIncompleteRecording(problem);
}

// What both modes' modules have in common: they come from an image, and their launches are recorded.
class ImageModule final : public LoadedModule {
public:
    ImageModule(std::string identity, std::shared_ptr<LoadedModule> module)
        : identity(std::move(identity)), module(std::move(module)) {
        for (const KernelDescription &kernel : this->module->description().kernels)
            kernelIndices.emplace(kernel.name, kernelIndices.size());
    }

    const ModuleDescription &description() const override { return module->description(); }

    const KernelCode &code(size_t kernel, Dim3 block) override {
        recordLaunch(identity, description().kernels[kernel].name, block);
        return module->code(kernel, block);
    }

    const std::string identity;
    std::unordered_map<std::string_view, size_t> kernelIndices;

private:
    std::shared_ptr<LoadedModule> module;
};

// Finds the modules that are in use, and keeps the latest few so that unloading and loading again is cheap.
class ModuleTable {
public:
    std::shared_ptr<LoadedModule> find(const std::string &identity) {
        const std::scoped_lock lock(mutex);
        const auto found = modules.find(identity);
        return found == modules.end() ? nullptr : found->second.lock();
    }

    void add(const std::string &identity, const std::shared_ptr<LoadedModule> &module) {
        std::shared_ptr<LoadedModule> evicted; // unmapped after the lock is released
        const std::scoped_lock lock(mutex);
        evicted = std::exchange(latest[added++ % latest.size()], module);
        modules[identity] = module;
        if (modules.size() > sweepAt) {
            std::erase_if(modules, [](const auto &entry) { return entry.second.expired(); });
            sweepAt = 2 * modules.size() + latest.size();
        }
    }

private:
    std::mutex mutex;
    std::map<std::string, std::weak_ptr<LoadedModule>> modules;
    std::array<std::shared_ptr<LoadedModule>, 16> latest;
    size_t added = 0, sweepAt = 0;
};

// Running unchecked, when asked for something else, would be a silent lie.
void refuseToCheckPack() {
    if (check::isOn() && isSealed())
        fail(ErrorCode::NotSupported, "a sealed pack cannot be checked, since checks are compiled in; run without the "
                                      "pack, or unset MICROCUDA_CHECK");
}

std::shared_ptr<LoadedModule> load(std::string_view image, std::string_view name) {
    static auto &table = *new ModuleTable; // outlives the host's exit handlers
    const std::string identity = microcuda::identityOf(image);
    if (auto module = table.find(identity))
        return module;

    refuseToCheckPack();
    recordLoad(identity, image);
    auto module = std::make_shared<ImageModule>(identity, isSealed() ? sealedModule(identity, name)
                                                                     : openModule(image, identity, name));
    table.add(identity, module);
    return module;
}

// The vendor's linker has a code of its own for inputs that are each valid but do not fit together.
template <class Step>
void linking(Step step) try {
    step();
} catch (const Error &problem) {
    throw Error(problem.code == ErrorCode::InvalidPtx ? ErrorCode::InvalidSource : problem.code, problem.what());
}

} // namespace

std::shared_ptr<LoadedModule> loadImage(const void *image) {
    std::string storage;
    return load(imageAt(image, storage), "<image>");
}

std::shared_ptr<LoadedModule> loadImageFile(const char *path) { return load(imageIn(readFile(path)), path); }

const std::string &identityOf(const LoadedModule &module) { return static_cast<const ImageModule &>(module).identity; }

std::optional<size_t> indexOfKernel(const LoadedModule &module, std::string_view name) {
    const auto &indices = static_cast<const ImageModule &>(module).kernelIndices;
    const auto found = indices.find(name);
    return found == indices.end() ? std::nullopt : std::optional(found->second);
}

void recordLoad(const std::string &identity, std::string_view image) {
    record([&](const Path &folder) { recordImage(folder, identity, image); });
}

void recordLaunch(const std::string &identity, std::string_view kernel, Dim3 block) {
    record([&](const Path &folder) { microcuda::recordLaunch(folder, identity, kernel, block); });
}

void reportIncompleteRecording(const std::exception &problem) {
    if (setting("RECORD"))
        log(LogLevel::Error, fmt::format("the recording is incomplete: {}", problem.what()));
}

std::string linkInputIn(std::string_view bytes) {
    if (kindOf(bytes) != ImageKind::HostBinary)
        return std::string(imageIn(bytes));
    const EmbeddedFatbins embedded = findEmbeddedFatbins(bytes);
    return makeRelocatableProgram(embedded.relocatable.empty() ? embedded.complete : embedded.relocatable);
}

void Linker::add(std::string_view name, std::string_view bytes) {
    std::string image = linkInputIn(bytes);
    if (image.empty() && kindOf(bytes) == ImageKind::HostBinary)
        return; // as with the device runtime library; if anything needed it, complete() will say so

    std::string label(name.empty() ? "<input>" : name);
    if (!isSealed())
        checkLinkInputs({label}, {image});
    // The vendor's linker finds a conflict as soon as it is added. That means reading all the inputs again, so in a
    // long link it is left to complete().
    constexpr size_t mostCheckedTogether = 8;
    if (!isSealed() && !images.empty() && images.size() < mostCheckedTogether) {
        Linker grown = *this;
        grown.names.push_back(label);
        grown.images.push_back(image);
        linking([&] { checkLinkInputs(grown.names, grown.images); });
    }
    names.push_back(std::move(label));
    images.push_back(std::move(image));
}

void Linker::addFile(const char *path) { add(path, readFile(path)); }

std::string Linker::complete() const {
    if (images.empty())
        fail(ErrorCode::InvalidSource, "there is nothing to link: no input carries PTX");
    std::string container = makeLinkContainer(std::vector<std::string_view>(images.begin(), images.end()));
    linking([&] { load(container, images.size() == 1 ? names.front() : "<link>"); });
    return container;
}

const ApiProfile &apiProfile() {
    static const ApiProfile &profile = sealedManifest() ? sealedManifest()->profile.api : *new ApiProfile;
    return profile;
}

} // namespace microcuda::loader
