#include "libcuda/nvidia/override_file.h"

#include "pack/bytes.h"
#include "pack/elf.h"
#include "pack/image.h"

#include <elf.h>

#include <algorithm>

namespace microcuda::nvidia {
namespace {

// The fields are those that LLVM's BinaryFormat/ELF.h calls EF_CUDA_SM and, from ABI version 8, EF_CUDA_SM_MASK.
GpuTarget targetOf(std::string_view cubin, std::string_view name) {
    if (cubin.size() < elf::headerBytes || kindOf(cubin) != ImageKind::Cubin || elf::lengthOf(cubin) > cubin.size())
        fail(ErrorCode::InvalidImage, "the override {} is not a whole cubin; build it with nvcc -cubin", name);
    const auto header = readAt<Elf64_Ehdr>(cubin);
    return {GpuTarget::Form::Cubin, header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xFF};
}

McGpuOverride declarationIn(std::string_view cubin, std::string_view name) {
    for (const elf::Section &section : elf::sectionsOf(cubin))
        if (const size_t start = section.bytes.find(MC_GPU_OVERRIDE_MAGIC);
            section.name == ".nv.global.init" && start != std::string_view::npos)
            return readAt<McGpuOverride>(section.bytes, start);
    fail(ErrorCode::InvalidImage, "the override {} declares nothing; use MC_GPU_OVERRIDE from {}", name,
         "<microcuda/gpu_override.h>");
}

} // namespace

OverrideFile::OverrideFile(std::string cubin, std::string fileName)
    : bytes(std::move(cubin)), name(std::move(fileName)), target(targetOf(bytes, name)),
      declaration(declarationIn(bytes, name)) {
    if (declaration.abi_version == 0 || declaration.abi_version > McGpuOverrideAbiVersion)
        fail(ErrorCode::InvalidImage, "the override {} has ABI version {}; build it against this release's header",
             name, declaration.abi_version);
    const auto isUnterminated = [](const McGpuStep &step) { return std::end(step.kernel)[-1] != 0; };
    if (!*declaration.step.kernel || !*declaration.prepare.kernel != !declaration.result_bytes ||
        !declaration.key != !declaration.key_bytes || std::ranges::any_of(steps(), isUnterminated))
        fail(ErrorCode::InvalidImage,
             "the override {} is incomplete; `step` needs a kernel, `prepare` goes with `result_bytes`, and `key` with "
             "`key_bytes`",
             name);
}

bool OverrideFile::isForImage(std::string_view identity) const {
    return !*declaration.image || beforeNul(bytesOf(declaration.image)) == identity;
}

void OverrideFile::requireFit(const KernelDescription &kernel) const {
    const uint32_t declared = declaration.parameter_bytes;
    if (declared != kernel.parameterBytes && declared != (kernel.parameterBytes + 7) / 8 * 8)
        fail(ErrorCode::InvalidImage, "the override {} expects {} bytes of parameters, but {} takes {}", name, declared,
             kernel.name, kernel.parameterBytes);
    const auto requireSize = [&](uint32_t number, size_t size, std::string_view kind) {
        if (number > kernel.parameters.size() || (number != 0 && kernel.parameters[number - 1].size != size))
            fail(ErrorCode::InvalidImage, "the override {} needs parameter {} of {} to be {}", name, number,
                 kernel.name, kind);
    };
    requireSize(declaration.key, sizeof(void *), "a pointer");
    for (const auto *factors : {&declaration.result_factors, &declaration.key_factors})
        for (const uint32_t factor : *factors)
            requireSize(factor, sizeof(uint32_t), "a 32-bit number");
}

std::vector<McGpuStep> OverrideFile::steps() const {
    std::vector<McGpuStep> all = {declaration.prepare, declaration.step};
    all.insert(all.end(), std::begin(declaration.post), std::end(declaration.post));
    std::erase_if(all, [](const McGpuStep &step) { return !*step.kernel; });
    return all;
}

} // namespace microcuda::nvidia
