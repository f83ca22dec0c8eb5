#include "libcuda/loader/override_file.h"

#include "libcuda/loader/shared_object.h"
#include "pack/elf.h"
#include "support/error.h"

#include <elf.h>

#include <algorithm>
#include <span>

namespace microcuda::loader {

std::string_view machineOfOverride(std::string_view bytes, std::string_view name) {
    // The dynamic loader would crash on a file that is cut short.
    const bool isWhole =
        bytes.size() >= elf::headerBytes && bytes.starts_with("\177ELF\2\1") && elf::lengthOf(bytes) <= bytes.size();
    const uint16_t machine = isWhole ? elf::machineOf(bytes) : EM_NONE;
    if (machine != EM_X86_64 && machine != EM_AARCH64)
        fail(ErrorCode::InvalidImage, "the override {} is not a whole shared object for x86-64 or aarch64", name);
    return machine == EM_X86_64 ? "x86-64" : "aarch64";
}

OverrideFile::OverrideFile(std::string_view bytes, std::string fileName) : name(std::move(fileName)) {
    if (const std::string_view machine = machineOfOverride(bytes, name); machine != hostMachine)
        fail(ErrorCode::InvalidImage, "the override {} is for {}; build it for {}", name, machine, hostMachine);
    try {
        declaration = std::static_pointer_cast<const McOverride>(SharedObject(bytes).symbol("microcuda_override"));
    } catch (const Error &problem) {
        fail(problem.code, "the override {} is unusable: {}", name, problem.what());
    }

    const McOverride &declared = *declaration;
    if (declared.abi_version == 0 || declared.abi_version > McOverrideAbiVersion)
        fail(ErrorCode::InvalidImage,
             "the override {} has ABI version {}; build it against this release's "
             "<microcuda/override.h>",
             name, declared.abi_version);
    if (!declared.step.run || !declared.plan != !declared.prepare || (declared.post_count && !declared.post) ||
        !std::ranges::all_of(std::span(declared.post, declared.post_count), &McOverrideStep::run))
        fail(ErrorCode::InvalidImage,
             "the override {} is incomplete; each step needs `run`, and `plan` and `prepare` "
             "go together",
             name);
}

bool OverrideFile::isForImage(std::string_view identity) const {
    return !declaration->image || declaration->image == identity;
}

void OverrideFile::requireFit(const KernelDescription &kernel) const {
    // A C structure of the parameters is padded at its end, where the parameter block is not.
    const uint32_t declared = declaration->parameter_bytes;
    if (declared != kernel.parameterBytes && declared != (kernel.parameterBytes + 7) / 8 * 8)
        fail(ErrorCode::InvalidImage, "the override {} expects {} bytes of parameters, but {} takes {}", name, declared,
             kernel.name, kernel.parameterBytes);
}

} // namespace microcuda::loader
