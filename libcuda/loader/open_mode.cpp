// Everything that the compiler would say about a module is cached: its description, each kernel's covering classes
// and each variant's code. So a process whose cache is warm parses no PTX and never loads LLVM.
#include "libcuda/loader/open_mode.h"

#include "codegen/plugin/compiler.h"
#include "libcuda/check/mode.h"
#include "libcuda/loader/disk_cache.h"
#include "libcuda/loader/shared_object.h"
#include "pack/recording.h"
#include "pack/switches.h"
#include "support/error.h"
#include "support/log.h"

#include <algorithm>
#include <chrono>
#include <mutex>

namespace microcuda::loader {
namespace {

// Most programs launch a kernel with one block shape. One that derives the shape from its data would compile for
// ever, so after this many a kernel gets the variants that serve whole classes of shapes.
constexpr size_t maxSpecialisations = 4;

std::string nameOf(BlockClass blocks) {
    constexpr std::string_view kinds[] = {"blocks of", "rows of", "lines of"};
    return fmt::format("{} {}", kinds[static_cast<int>(blocks.kind)], formatBlockShape(blocks.shape));
}

std::string cacheKey(const std::string &identity, const Switches &switches) {
    return fmt::format("{} {} {}\n", codegen::compilerFingerprint(), identity, formatSwitches(switches));
}

class OpenModule final : public LoadedModule {
public:
    OpenModule(std::string_view image, const std::string &identity, std::string_view name)
        : sources(extractPtx(image, name)) {
        const Switches switches = switchesInEnvironment();
        applySwitches(switches, sources);
        moduleKey = cacheKey(identity, switches);
        module = cached(moduleKey, [&] { return CodeObject{.module = program().description()}; }).module;
        kernels = std::vector<Kernel>(module.kernels.size());
    }

    const ModuleDescription &description() const override { return module; }

    const KernelCode &code(size_t index, Dim3 block) override {
        const std::string &name = module.kernels[index].name;
        Kernel &kernel = kernels[index];
        const std::scoped_lock lock(kernel.mutex);
        const auto existing = [&](BlockClass blocks) -> const KernelCode * {
            for (const auto &variant : kernel.variants)
                if (variant->blocks.kind == blocks.kind && variant->blocks.shape == blocks.shape)
                    return &variant->code;
            return nullptr;
        };
        BlockClass blocks = {BlockClass::Kind::Exact, block};
        if (!existing(blocks) && kernel.variants.size() >= maxSpecialisations)
            blocks = coveringClass(name, block);
        if (const KernelCode *code = existing(blocks))
            return *code;
        return kernel.variants.emplace_back(std::make_unique<Variant>(obtain(name, blocks)))->code;
    }

private:
    struct Variant {
        BlockClass blocks; // as asked for
        KernelCode code;
        std::shared_ptr<void> mapping;
    };
    struct Kernel {
        std::mutex mutex;
        std::vector<std::unique_ptr<Variant>> variants;
    };

    template <class Make>
    static CodeObject cached(const std::string &key, Make make) {
        if (auto object = cache::find(key))
            return std::move(*object);
        CodeObject object = make();
        cache::store(key, object);
        return object;
    }

    const codegen::CheckedProgram &program() {
        const codegen::Compiler &compiler = codegen::compiler();
        const std::scoped_lock lock(programMutex);
        if (!parsed) {
            parsed = compiler.parse(sources);
            sources.clear();
        }
        return *parsed;
    }

    BlockClass coveringClass(const std::string &kernel, Dim3 block) {
        const CodeObject classes = cached(moduleKey + kernel, [&] {
            CodeObject object;
            for (const BlockClass blocks : program().coveringBlockClasses(kernel))
                object.variants.push_back({.blocks = blocks});
            return object;
        });
        for (const KernelVariant &variant : classes.variants)
            if (variant.blocks.contains(block))
                return variant.blocks;
        return {BlockClass::Kind::Exact, block};
    }

    Variant obtain(const std::string &kernel, BlockClass blocks) {
        const CpuTarget target = hostTargets().front();
        const std::string what = fmt::format("{} for {} on {}{}", kernel, nameOf(blocks), microcuda::nameOf(target),
                                             check::isOn() ? " with checks" : "");
        if (const auto object = cache::find(moduleKey + what); object && object->variants.size() == 1) {
            try {
                auto entry = SharedObject(object->sharedObject).symbol(object->variants.front().symbol);
                log(LogLevel::Info, fmt::format("took {} from the cache", what));
                return {blocks, {object->variants.front(), entry.get()}, entry};
            } catch (const Error &problem) {
                log(LogLevel::Info, problem.what()); // as where the system forbids mapping files in memory
            }
        }

        const auto start = std::chrono::steady_clock::now();
        const codegen::CompiledKernel compiled =
            check::isOn() ? program().compileChecked(kernel, blocks, target, "microcuda_kernel")
                          : program().compile(kernel, blocks, target, "microcuda_kernel");
        auto entry = codegen::compiler().map(compiled);
        const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
        log(LogLevel::Info, fmt::format("compiled {} in {:.0f} ms", what, elapsed.count()));
        if (cache::directory())
            storeVariant(moduleKey + what, compiled);
        return {blocks, {compiled.variant, entry.get()}, entry};
    }

    static void storeVariant(const std::string &key, const codegen::CompiledKernel &compiled) try {
        cache::store(key, {.variants = {compiled.variant}, .sharedObject = codegen::compiler().link({&compiled, 1})});
    } catch (const Error &problem) {
        log(LogLevel::Info, problem.what());
    }

    std::string moduleKey;
    ModuleDescription module;
    std::vector<Kernel> kernels;

    std::mutex programMutex;
    std::vector<PtxSource> sources; // until they are parsed
    std::unique_ptr<const codegen::CheckedProgram> parsed;
};

} // namespace

std::shared_ptr<LoadedModule> openModule(std::string_view image, const std::string &identity, std::string_view name) {
    return std::make_shared<OpenModule>(image, identity, name);
}

void checkLinkInputs(const std::vector<std::string> &names, const std::vector<std::string> &images) {
    std::string key = "link";
    std::vector<PtxSource> sources;
    for (size_t index = 0; index < images.size(); ++index) {
        key += microcuda::identityOf(images[index]);
        std::ranges::move(extractPtx(images[index], names[index]), std::back_inserter(sources));
    }
    key = cacheKey(key, {});
    if (!cache::find(key)) {
        codegen::compiler().check(std::move(sources));
        cache::store(key, {});
    }
}

} // namespace microcuda::loader
