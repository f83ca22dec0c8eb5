// microcuda pack build
#include "cli/commands.h"
#include "pack-builder/builder.h"
#include "support/error.h"
#include "support/log.h"
#include "support/resources.h"
#include "support/text.h"

#include <unistd.h>

#include <chrono>

namespace microcuda::cli {
namespace {

using Clock = std::chrono::steady_clock;

std::set<builder::Target> parseTargets(const std::vector<std::string> &names) {
    if (names.empty() && hostTargets().front() == CpuTarget::AArch64)
        return {CpuTarget::AArch64};
    if (names.empty())
        return {CpuTarget::X86V2, CpuTarget::X86V3, CpuTarget::X86V4};
    std::set<builder::Target> targets;
    for (const std::string &name : names) {
        if (const auto gpu = gpuTargetNamed(name)) {
            targets.insert(*gpu);
            continue;
        }
        const auto target = name == "host" ? hostTargets().front() : cpuTargetNamed(name);
        if (!target)
            fail(ErrorCode::InvalidValue,
                 "there is no target '{}'; use x86-64-v2, x86-64-v3, x86-64-v4, aarch64, host, sm_NN or compute_NN",
                 name);
        targets.insert(*target);
    }
    return targets;
}

// Either path may itself have an equals sign.
builder::Alias parseAlias(const std::string &text) {
    for (size_t at = text.find('='); at != std::string::npos; at = text.find('=', at + 1))
        if (isPresent(text.substr(0, at)) && isPresent(text.substr(at + 1)))
            return {text.substr(0, at), text.substr(at + 1)};
    fail(ErrorCode::InvalidValue, "--alias {} is not IMAGE=PTX, with two files that exist", text);
}

BlockShapes parseShapes(const std::vector<std::string> &declarations) {
    BlockShapes shapes;
    for (const std::string &declaration : declarations) {
        const auto parts = split(declaration, '=', 2);
        const auto block = parseBlockShape(parts.back());
        if (!block)
            fail(ErrorCode::InvalidValue, "--block {} is not [KERNEL=]X,Y,Z, with 1 to 1024 threads", declaration);
        shapes[std::string(parts.size() == 2 ? parts.front() : "")].insert(*block);
    }
    return shapes;
}

Path findInToolkit(std::string_view name) {
    for (const char *root :
         {static_cast<const char *>(std::getenv("CUDA_HOME")), MICROCUDA_CUDA_ROOT, "/usr/local/cuda"})
        if (const Path file = Path(root ? root : "") / name; root && isPresent(file))
            return file;
    return {};
}

// A terminal gets one line that is rewritten; a log gets a new line every few seconds.
auto progressPrinter() {
    return [isTerminal = isatty(STDERR_FILENO) != 0, last = Clock::time_point()](size_t done, size_t total) mutable {
        if (done < total && Clock::now() - last < std::chrono::milliseconds(isTerminal ? 100 : 5000))
            return;
        last = Clock::now();
        fmt::print(stderr, "Compiled {} of {} kernel variants{}", done, total,
                   isTerminal && done < total ? '\r' : '\n');
    };
}

} // namespace

int packBuildCommand(const PackBuildOptions &options) {
    if (options.inputs.empty() && options.aliases.empty())
        fail(ErrorCode::InvalidValue, "there is no input; see `microcuda pack build --help`");
    if (isPresent(options.output) && !std::filesystem::is_directory(options.output))
        fail(ErrorCode::InvalidValue, "{} is not a folder; -o names the pack's folder", options.output);

    builder::Request request = {
        .inputs = {options.inputs.begin(), options.inputs.end()},
        .overrides = {options.overrides.begin(), options.overrides.end()},
        .output = options.output,
        .targets = parseTargets(options.targets),
        .profile = options.profile.empty() ? Profile() : builder::loadProfile(options.profile),
        .declaredShapes = parseShapes(options.blocks),
        .onlyLaunched = options.onlyLaunched,
        .libdevice =
            options.libdevice.empty() ? findInToolkit("nvvm/libdevice/libdevice.10.bc") : Path(options.libdevice),
        .ptxas = findInToolkit("bin/ptxas"),
        .ptxDirectory = options.ptxDirectory,
        .threads = options.jobs ? options.jobs : usableCores(),
    };
    for (const std::string &alias : options.aliases)
        request.aliases.push_back(parseAlias(alias));
    for (const auto &[name, value] : switchesInEnvironment(request.profile.switchPatterns))
        addSwitch(request.switches, fmt::format("{}={}", name, value));
    for (const std::string &assignment : options.switches)
        addSwitch(request.switches, assignment);
    if (!options.quiet)
        request.onProgress = progressPrinter();

    const auto start = Clock::now();
    const builder::Summary summary = builder::buildPack(request);
    if (summary.lostSignature)
        log(LogLevel::Error, "warning: the pack changed, so its signature was removed; sign it again");
    if (!options.quiet)
        fmt::print("Built {} in {:.1f} s: {}, {}, {} ({} reused), {} bytes\n", printable(options.output),
                   std::chrono::duration<double>(Clock::now() - start).count(), counted(summary.modules, "module"),
                   counted(summary.kernels, "kernel"), counted(summary.codeFiles, "code file"), summary.reusedFiles,
                   summary.bytes);
    return 0;
}

} // namespace microcuda::cli
