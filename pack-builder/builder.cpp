// A build runs in stages, each spread over all threads: parse the modules, choose their kernels' variants, compile
// those for each target, and link one code file for each module and target. A file of the previous pack that came
// from the same recipe is kept, and a module that needs no new file is not even parsed.
#include "pack-builder/builder.h"

#include "codegen/plugin/compiler.h"
#include "pack-builder/gpu_code.h"
#include "pack-builder/inputs.h"
#include "pack-builder/overrides.h"
#include "pack-builder/writer.h"
#include "pack/hashes.h"
#include "pack/verified_pack.h"
#include "support/error.h"
#include "support/log.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

namespace microcuda::builder {
namespace {

constexpr int compressionLevel = 12;

// A kernel that was seen with more block shapes than this derives them from its data, and will meet others.
constexpr size_t maxRecordedShapes = 8;

struct Module;

struct Kernel {
    Module *module;
    KernelDescription *description;
    std::vector<BlockClass> variants;
};

struct CodeFile {
    Module *module;
    Target target;
    std::string recipe;
    std::string bytes; // empty until reused or linked
    std::vector<codegen::CompiledKernel> compiled;
};

struct Module {
    InputModule input;
    std::vector<CodeFile> files;
    std::unique_ptr<const codegen::CheckedProgram> program;
    ModuleDescription description;
    std::vector<Kernel> kernels;
};

// Stops at the first failure, and throws that of the earliest item so that the message does not depend on timing.
template <class Item, class Work>
void inParallel(std::vector<Item> &items, unsigned threadCount, Work work) {
    std::vector<std::exception_ptr> failures(items.size());
    std::atomic<size_t> next = 0;
    const auto drain = [&] {
        for (size_t index; (index = next++) < items.size();) {
            try {
                work(items[index]);
            } catch (...) {
                failures[index] = std::current_exception();
                next = items.size();
            }
        }
    };
    {
        std::vector<std::jthread> threads(std::min<size_t>(threadCount, items.size()));
        for (std::jthread &thread : threads)
            thread = std::jthread(drain);
    }
    for (const std::exception_ptr &failure : failures)
        if (failure)
            std::rethrow_exception(failure);
}

std::set<Dim3> shapesOf(const BlockShapes &shapes, const std::string &kernel) {
    const auto found = shapes.find(kernel);
    return found == shapes.end() ? std::set<Dim3>() : found->second;
}

std::string formatShapes(const BlockShapes &shapes) {
    std::string text;
    for (const auto &[kernel, blocks] : shapes)
        for (const Dim3 block : blocks)
            text += fmt::format("{}={} ", kernel, formatBlockShape(block));
    return text;
}

std::string targetName(const Target &target) {
    return std::visit([](auto each) { return std::string(nameOf(each)); }, target);
}

bool admits(const KernelDescription &kernel, Dim3 block) {
    return (kernel.requiredBlock == Dim3{} || kernel.requiredBlock == block) &&
           (kernel.maxThreads == 0 || block[0] * block[1] * block[2] <= kernel.maxThreads);
}

class Build {
public:
    explicit Build(const Request &request) : request(request) {
        for (InputModule &input : gatherInputs(request))
            modules.push_back({std::move(input)});
    }

    Summary run() {
        planFiles();
        inParallel(modules, request.threads, [&](Module &module) { describe(module); });
        checkDeclaredShapes();
        manifest.overrides = sealOverrides(request.overrides, std::bind_front(&Build::kernelsNamed, this), writer);
        compileKernels(); // all of them before any link, since LLD must have LLVM to itself
        linkFiles();
        return write();
    }

private:
    void planFiles() {
        std::optional<VerifiedPack> previous;
        try {
            previous.emplace(request.output);
        } catch (const Error &problem) {
            log(LogLevel::Info, fmt::format("nothing to reuse: {}", problem.what()));
        }
        std::map<std::string, const PackFile *> reusable;
        if (previous)
            for (const Manifest::Code &code : previous->manifest().code)
                reusable[code.recipe] = &code.file;

        std::map<Target, std::string> tools;
        for (const Target &target : request.targets)
            tools[target] =
                targetName(target) + (targetName(target).starts_with("sm_") ? versionOfPtxas(request.ptxas) : "");

        for (Module &module : modules) {
            const InputModule &input = module.input;
            const std::string common =
                fmt::format("{} {} {} {}\n{}\n{}\n", codegen::compilerFingerprint(), input.id, input.onlyRecorded,
                            request.onlyLaunched, formatShapes(input.launches), formatShapes(request.declaredShapes));
            for (const auto &[target, tool] : tools) {
                CodeFile &file = module.files.emplace_back(&module, target, fingerprint(common + tool));
                try {
                    if (reusable.contains(file.recipe))
                        file.bytes = previous->read(*reusable[file.recipe]);
                } catch (const Error &problem) {
                    log(LogLevel::Info, fmt::format("not reused: {}", problem.what()));
                }
                summary.reusedFiles += !file.bytes.empty();
            }
        }
    }

    static void describe(Module &module) try {
        if (std::ranges::none_of(module.files, &std::string::empty, &CodeFile::bytes)) {
            module.description = decodeCodeObject(module.files.front().bytes).module;
            return;
        }
        module.program = codegen::compiler().parse(module.input.sources);
        module.description = module.program->description();
        for (KernelDescription &kernel : module.description.kernels)
            module.kernels.push_back({&module, &kernel});
    } catch (const Error &problem) {
        if (module.input.required || problem.code == ErrorCode::CompilerNotFound)
            throw;
        log(LogLevel::Error, fmt::format("warning: left out, as it cannot be loaded: {}", problem.what()));
        module.files.clear();
    }

    std::vector<KernelOfInput> kernelsNamed(const std::string &name, std::string_view wantedBy) const {
        std::vector<KernelOfInput> found;
        for (const Module &module : modules) {
            const auto kernel = std::ranges::find(module.description.kernels, name, &KernelDescription::name);
            if (kernel != module.description.kernels.end())
                found.push_back({&module.input, &*kernel});
        }
        if (found.empty())
            fail(ErrorCode::NotFound, "{} is for a kernel named '{}', and the inputs have none", wantedBy, name);
        return found;
    }

    void checkDeclaredShapes() const {
        for (const auto &[name, shapes] : request.declaredShapes)
            if (!name.empty())
                kernelsNamed(name, "--block");
    }

    void chooseVariants(Kernel &kernel) const try {
        const InputModule &input = kernel.module->input;
        KernelDescription &description = *kernel.description;
        std::set<Dim3> shapes = shapesOf(input.launches, description.name);
        const bool isUnused =
            input.onlyRecorded && shapes.empty() && !request.declaredShapes.contains(description.name);
        // One that is left out keeps its description, since programs look up kernels that they never launch.
        if (!description.unsupported.empty() || (isUnused && request.onlyLaunched))
            return;

        const std::vector<BlockClass> covering = kernel.module->program->coveringBlockClasses(description.name);
        if (isUnused) {
            kernel.variants = {covering.back()}; // the one that serves every shape
            return;
        }
        if (shapes.size() > maxRecordedShapes)
            shapes.clear();
        shapes.merge(shapesOf(request.declaredShapes, description.name));
        shapes.merge(shapesOf(request.declaredShapes, ""));
        for (const Dim3 block : shapes)
            if (admits(description, block))
                kernel.variants.push_back({BlockClass::Kind::Exact, block});
        for (const BlockClass blocks : covering)
            if (blocks.kind != BlockClass::Kind::Exact || !shapes.contains(blocks.shape))
                kernel.variants.push_back(blocks);
    } catch (const Error &problem) {
        if (problem.code != ErrorCode::NotSupported)
            throw;
        kernel.description->unsupported = problem.what();
    }

    void compileKernels() {
        std::vector<Kernel *> kernels;
        for (Module &module : modules)
            for (Kernel &kernel : module.kernels)
                kernels.push_back(&kernel);
        inParallel(kernels, request.threads, [&](Kernel *kernel) { chooseVariants(*kernel); });

        struct Job {
            CodeFile *file;
            size_t slot;
        };
        std::vector<Job> jobs;
        for (const Kernel *kernel : kernels) {
            for (CodeFile &file : kernel->module->files) {
                if (!file.bytes.empty() || !std::holds_alternative<CpuTarget>(file.target))
                    continue;
                for (const BlockClass blocks : kernel->variants) {
                    jobs.push_back({&file, file.compiled.size()});
                    const std::string &name = kernel->description->name;
                    file.compiled.push_back({{name, fmt::format("{}.{}", name, file.compiled.size()), blocks}});
                }
            }
        }

        std::mutex progressMutex;
        size_t done = 0;
        inParallel(jobs, request.threads, [&](const Job &job) {
            codegen::CompiledKernel &slot = job.file->compiled[job.slot];
            const KernelVariant plan = slot.variant;
            slot = job.file->module->program->compile(plan.kernel, plan.blocks, std::get<CpuTarget>(job.file->target),
                                                      plan.symbol);
            const std::scoped_lock lock(progressMutex);
            request.onProgress(++done, jobs.size());
        });
    }

    std::string gpuCode(const Module &module, GpuTarget target) const {
        const std::vector<PtxSource> &sources = module.input.sources;
        if (module.description.architecture > target.architecture)
            fail(ErrorCode::InvalidPtx, "{} is PTX for sm_{}, too new for --target {}", sources.front().name,
                 module.description.architecture, nameOf(target));
        // The vendor's driver has no option for it.
        if (const auto fused = request.switches.find("MICROCUDA_FMAD");
            target.form == GpuTarget::Form::Ptx && fused != request.switches.end() && fused->second == "0")
            fail(ErrorCode::InvalidValue, "--target {} cannot honour MICROCUDA_FMAD=0; use sm_NN", nameOf(target));
        return makeGpuCode(sources, target, request.ptxas);
    }

    void linkFiles() {
        std::vector<CodeFile *> files;
        for (Module &module : modules)
            for (CodeFile &file : module.files)
                if (file.bytes.empty())
                    files.push_back(&file);
        inParallel(files, request.threads, [&](CodeFile *file) {
            CodeObject object = {.module = file->module->description};
            // Reasons quote the input's path, and the builder's folders may not show in the pack.
            for (KernelDescription &kernel : object.module.kernels)
                for (const PtxSource &source : file->module->input.sources)
                    if (const size_t start = kernel.unsupported.find(source.name); start != std::string::npos)
                        kernel.unsupported.erase(start, source.name.rfind('/') + 1);
            for (const codegen::CompiledKernel &kernel : file->compiled)
                object.variants.push_back(kernel.variant);
            if (!file->compiled.empty())
                object.sharedObject = codegen::compiler().link(file->compiled);
            if (const auto *gpu = std::get_if<GpuTarget>(&file->target))
                object.sharedObject = gpuCode(*file->module, *gpu);
            file->bytes = encodeCodeObject(object, compressionLevel);
            file->compiled.clear();
        });
    }

    Summary write() {
        manifest.switches = request.switches;
        manifest.profile = request.profile;
        for (Module &module : modules) {
            if (module.files.empty())
                continue;
            ++summary.modules;
            for (const KernelDescription &kernel : module.description.kernels) {
                summary.kernels += kernel.unsupported.empty();
                if (!kernel.unsupported.empty())
                    log(LogLevel::Error, fmt::format("warning: {} cannot run: {}", kernel.name, kernel.unsupported));
            }
            for (const auto &[identity, name] : module.input.images)
                manifest.images[identity] = {module.input.id, name};
            for (CodeFile &file : module.files) {
                const std::string target = targetName(file.target);
                manifest.code.push_back({module.input.id, target, file.recipe,
                                         writer.add("modules", fmt::format(".{}.co", target), std::move(file.bytes))});
            }
        }
        if (summary.modules == 0)
            fail(ErrorCode::InvalidValue, "no input can be loaded, so there is nothing to seal");
        summary.codeFiles = manifest.code.size();
        for (const PackFile &file : manifest.files())
            summary.bytes += file.size;
        summary.lostSignature = writer.commit(request.output, manifest);
        return summary;
    }

    const Request &request;
    std::vector<Module> modules; // never resized after the constructor: its parts point at each other
    Manifest manifest;
    PackWriter writer;
    Summary summary;
};

} // namespace

Summary buildPack(const Request &request) { return Build(request).run(); }

} // namespace microcuda::builder
