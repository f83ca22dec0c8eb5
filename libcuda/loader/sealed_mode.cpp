#include "libcuda/loader/sealed_mode.h"

#include "libcuda/loader/shared_object.h"
#include "pack/recording.h"
#include "pack/target.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/log.h"
#include "support/settings.h"
#include "support/text.h"

#include <algorithm>
#include <atomic>

namespace microcuda::loader {
namespace {

void requireSameSwitches(const VerifiedPack &pack) {
    const Manifest &manifest = pack.manifest();
    std::vector<std::string> patterns = manifest.profile.switchPatterns;
    for (const auto &[name, value] : manifest.switches)
        patterns.push_back(name);
    if (const Switches ours = switchesInEnvironment(patterns); ours != manifest.switches)
        fail(ErrorCode::InvalidImage,
             "the pack {} was built with the switches [{}], but this process has [{}]; set "
             "the same variables or build the pack again",
             pack.directory().native(), formatSwitches(manifest.switches), formatSwitches(ours));
}

struct Configuration {
    Configuration() {
        // Both keys count, so the environment can add to the application's demand but not lift it.
        if (auto shipped = findBesideLibrary("microcuda.pub"))
            keyFiles.push_back(std::move(*shipped));
        if (const auto chosen = setting("PUBLIC_KEY"))
            keyFiles.emplace_back(*chosen);

        const auto chosen = setting("PACK");
        const std::optional<Path> directory = chosen ? Path(*chosen) : findBesideLibrary("microcuda-pack");
        try {
            if (directory) {
                std::error_code ignored; // with no working directory the path is empty, and there is no pack there
                pack.emplace(std::filesystem::absolute(*directory, ignored), keyFiles);
                requireSameSwitches(*pack);
            } else if (!keyFiles.empty()) {
                fail(ErrorCode::NotFound,
                     "{} requires a signed pack, but there is none; set MICROCUDA_PACK or put "
                     "microcuda-pack/ beside the library",
                     keyFiles.front().native());
            }
        } catch (const Error &problem) {
            refusal = problem;
        }
    }

    std::vector<Path> keyFiles;
    std::optional<VerifiedPack> pack;
    std::optional<Error> refusal;
};

const Configuration &configuration() {
    static const auto &value = *new Configuration; // outlives the host's exit handlers
    return value;
}

const Manifest::Code &bestCode(const VerifiedPack &pack, const std::string &module) {
    for (const CpuTarget target : hostTargets())
        for (const Manifest::Code &code : pack.manifest().code)
            if (code.module == module && code.target == nameOf(target))
                return code;

    std::vector<std::string> targets;
    for (const Manifest::Code &code : pack.manifest().code)
        if (code.module == module)
            targets.push_back(code.target);
    fail(ErrorCode::NoBinaryForGpu,
         "the pack {} has code for {}, none of which this CPU runs; build it with --target {}",
         pack.directory().native(), join(targets, ", "), nameOf(hostTargets().front()));
}

class SealedModule final : public LoadedModule {
public:
    explicit SealedModule(CodeObject object) : module(std::move(object.module)) {
        if (object.variants.empty())
            return;
        const SharedObject &code = mapping.emplace(object.sharedObject);
        for (KernelVariant &variant : object.variants) {
            void *entry = code.symbol(variant.symbol).get();
            std::vector<KernelCode> &ofKernel = variants[variant.kernel];
            ofKernel.push_back({std::move(variant), entry});
        }
    }

    const ModuleDescription &description() const override { return module; }

    const KernelCode &code(size_t kernel, Dim3 block) override {
        const std::string &name = module.kernels[kernel].name;
        if (const auto found = variants.find(name); found != variants.end())
            for (const KernelCode &code : found->second)
                if (code.variant.blocks.contains(block))
                    return code;
        fail(ErrorCode::NotSupported,
             "the pack has no code for {} in blocks of {}; record this launch, or build it without --only-launched",
             name, formatBlockShape(block));
    }

private:
    ModuleDescription module;
    std::optional<SharedObject> mapping;
    std::map<std::string, std::vector<KernelCode>> variants;
};

} // namespace

bool isSealed() { return configuration().pack || configuration().refusal; }

bool requiresSignature() { return !configuration().keyFiles.empty(); }

const Manifest *sealedManifest() { return configuration().pack ? &configuration().pack->manifest() : nullptr; }

const VerifiedPack &sealedPack() {
    if (configuration().refusal)
        throw Error(*configuration().refusal);
    // Files are checked again as they are used. Checking them all first finds a damaged installation before the
    // program has done half its work, and on every CPU alike.
    static std::atomic<bool> isWhole = false;
    if (!isWhole) {
        configuration().pack->checkAllFiles();
        isWhole = true;
    }
    return *configuration().pack;
}

const Manifest::Image &sealedImage(const std::string &identity, std::string_view name) {
    const VerifiedPack &pack = sealedPack();
    const auto image = pack.manifest().images.find(identity);
    if (image == pack.manifest().images.end())
        fail(ErrorCode::InvalidImage,
             "{} ({}) is not in the pack {}; build the pack from these exact bytes, which "
             "`microcuda run --record` saves",
             name, identity, pack.directory().native());
    return image->second;
}

std::shared_ptr<LoadedModule> sealedModule(const std::string &identity, std::string_view name) {
    const Manifest::Image &image = sealedImage(identity, name);
    const VerifiedPack &pack = sealedPack();
    const Manifest::Code &code = bestCode(pack, image.module);
    auto module = std::make_shared<SealedModule>(pack.readCode(code));
    log(LogLevel::Info, fmt::format("took {} for {} from the pack", image.name, code.target));
    return module;
}

std::optional<Path> looseOverride(const std::string &kernel, std::string_view extension) {
    const auto directory = setting("NATIVE_DIR");
    if (!directory || kernel.contains('/'))
        return std::nullopt;
    Path path = Path(*directory) / fmt::format("{}.{}", kernel, extension);
    if (std::error_code ignored; !std::filesystem::exists(path, ignored))
        return std::nullopt;
    if (requiresSignature())
        fail(ErrorCode::InvalidImage,
             "the override {} is refused, since only signed code may run; seal it with `microcuda pack build --native`",
             path.native());
    return path;
}

} // namespace microcuda::loader
