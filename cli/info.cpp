// microcuda info. It asks the same code that the library does, so it shows what a program started here would get.
#include "cli/commands.h"
#include "codegen/plugin/compiler.h"
#include "libcuda/loader/disk_cache.h"
#include "libcuda/loader/sealed_mode.h"
#include "libcuda/nvidia/backend.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/resources.h"
#include "support/text.h"

#include <fstream>

namespace microcuda::cli {
namespace {

// Prints the value, or the reason why there is none. Gives true for the value.
template <class Find>
bool printRow(std::string_view label, Find find) try {
    fmt::print("{:<10}{}\n", label, printable(find()));
    return true;
} catch (const Error &problem) {
    fmt::print("{:<10}unusable: {}\n", label, printable(problem.what()));
    return false;
}

std::string backendName() {
    const nvidia::Backend &backend = nvidia::backend();
    if (backend.kind == nvidia::Backend::Kind::Unusable)
        fail(ErrorCode::NotSupported, "{}", backend.reason);
    return backend.kind == nvidia::Backend::Kind::Nvidia ? "nvidia" : "cpu";
}

std::string cpuName() {
    std::ifstream description("/proc/cpuinfo");
    for (std::string line; std::getline(description, line);)
        if (line.starts_with("model name") && line.contains(": "))
            return line.substr(line.find(": ") + 2);
    return "unnamed";
}

std::string targetNames() {
    std::vector<std::string> names;
    for (const CpuTarget target : hostTargets())
        names.emplace_back(nameOf(target));
    return join(names, ", ") + " (best first)";
}

std::string settingsInForce() {
    const std::string patterns[] = {"MICROCUDA_*", "D4R_MICROCUDA_*"};
    const std::string text = formatSwitches(switchesInEnvironment(patterns));
    return text.empty() ? "none" : text;
}

} // namespace

int infoCommand(const InfoOptions & /*options*/) {
    printRow("version", [] { return MICROCUDA_RELEASE ": the CUDA 13.0 driver API, compute capability 8.9"; });
    printRow("library", [] { return (libraryDirectory() / "libcuda.so.1").native(); });
    bool isUsable = printRow("backend", backendName);
    const bool isOnGpu = nvidia::backend().kind == nvidia::Backend::Kind::Nvidia;
    if (isUsable)
        printRow("reason", [] { return nvidia::backend().reason; });
    if (isOnGpu)
        isUsable &= printRow("gpu", nvidia::describeUsableGpu);
    printRow("cpu", cpuName);
    printRow("usable",
             [] { return fmt::format("{}, {} MiB", counted(usableCores(), "core"), usableMemoryBytes() >> 20); });
    isUsable &= printRow("targets", targetNames);
    printRow("settings", settingsInForce);
    if (loader::isSealed()) {
        printRow("mode", [] { return loader::requiresSignature() ? "sealed, signature required" : "sealed"; });
        isUsable &= printRow("pack", [] { return loader::sealedPack().directory().native(); });
    } else if (isOnGpu) {
        printRow("mode", [] { return "open: images pass through to NVIDIA's driver"; });
    } else {
        printRow("mode", [] { return "open: kernels are compiled on first launch"; });
        isUsable &= printRow("compiler", [] { return codegen::compiler(), "build " + codegen::compilerFingerprint(); });
        printRow("cache", [] { return loader::cache::directory() ? loader::cache::directory()->native() : "none"; });
    }
    return isUsable ? 0 : 1;
}

} // namespace microcuda::cli
