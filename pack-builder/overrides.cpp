#include "pack-builder/overrides.h"

#include "libcuda/loader/override_file.h"
#include "libcuda/nvidia/override_file.h"
#include "support/error.h"

namespace microcuda::builder {
namespace {

// The driver would refuse a misfit on the customer's machine; better to hear of it now.
template <class File>
void checkFit(const File &native, std::span<const KernelOfInput> kernels) {
    bool isUsed = false;
    for (const auto &[input, description] : kernels) {
        for (const auto &[identity, name] : input->images) {
            if (native.isForImage(identity)) {
                native.requireFit(*description);
                isUsed = true;
            }
        }
    }
    if (!isUsed)
        fail(ErrorCode::InvalidImage, "{} was written for an image that is not among the inputs", native.name);
}

// Gives the machine that the file is for. A shared object for another CPU cannot be opened, so goes unchecked.
std::string checkOverride(const Path &path, const std::string &bytes, const KernelSearch &search) {
    if (path.extension() == ".cubin") {
        const nvidia::OverrideFile cubin(bytes, path.native());
        checkFit(cubin, search(path.stem(), path.native()));
        return nameOf(cubin.target);
    }
    const std::string_view machine = loader::machineOfOverride(bytes, path.native());
    const std::vector<KernelOfInput> kernels = search(path.stem(), path.native());
    if (machine == loader::hostMachine)
        checkFit(loader::OverrideFile(bytes, path.native()), kernels);
    return std::string(machine);
}

} // namespace

std::vector<Manifest::Override> sealOverrides(std::span<const Path> files, const KernelSearch &search,
                                              PackWriter &writer) {
    std::map<std::pair<std::string, std::string>, PackFile> sealed;
    for (const Path &path : files) {
        const std::string kernel = path.stem(), suffix = path.extension();
        if (suffix != ".so" && suffix != ".cubin")
            fail(ErrorCode::InvalidValue, "the override {} is not named KERNEL.so or KERNEL.cubin", path.native());
        std::string bytes = readFile(path);
        const std::string machine = checkOverride(path, bytes, search);
        if (!sealed.emplace(std::pair(kernel, machine), writer.add("native", suffix, std::move(bytes))).second)
            fail(ErrorCode::InvalidValue, "{} is a second {} override of {}", path.native(), machine, kernel);
    }
    std::vector<Manifest::Override> overrides;
    overrides.reserve(sealed.size());
    for (const auto &[key, file] : sealed)
        overrides.push_back({key.first, key.second, file});
    return overrides;
}

} // namespace microcuda::builder
