// Links kernels into a shared object, in this process and with no file on disk.
#include "codegen/plugin/backends.h"
#include "codegen/plugin/llvm_use.h"
#include "support/error.h"
#include "support/memory_file.h"

#include <lld/Common/Driver.h>
#include <llvm/Object/ArchiveWriter.h>

LLD_HAS_DRIVER(elf)

namespace microcuda::codegen {
namespace {

// One archive needs one descriptor, however many kernels there are.
std::unique_ptr<llvm::MemoryBuffer> makeArchive(std::span<const CompiledKernel> kernels) {
    std::vector<llvm::NewArchiveMember> members;
    for (const CompiledKernel &kernel : kernels)
        members.emplace_back(llvm::MemoryBufferRef(kernel.object, kernel.variant.symbol));
    auto archive = llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NoSymtab, llvm::object::Archive::K_GNU,
                                              /*Deterministic=*/true, /*Thin=*/false);
    if (!archive)
        fail(ErrorCode::Unknown, "cannot gather compiled code: {}", llvm::toString(archive.takeError()));
    return std::move(*archive);
}

} // namespace

std::string linkWithLld(std::span<const CompiledKernel> kernels) {
    // LLD keeps its state in globals, and resets LLVM's options each time.
    const LlvmUse use(LlvmUse::Access::Exclusive);
    const MemoryFile archive(makeArchive(kernels)->getBuffer());
    const std::string input = archive.path();
    const char *const arguments[] = {
        "ld.lld",
        "--shared",
        "--no-undefined",
        "-Bsymbolic",
        "-znoexecstack",
        "--strip-all",
        "--hash-style=gnu",
        "--threads=1",
        "--whole-archive",
        input.c_str(),
        "-o",
        "-",
    };

    std::string output, messages;
    llvm::raw_string_ostream outputStream(output), messageStream(messages);
    if (lld::lldMain(arguments, outputStream, messageStream, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
        fail(ErrorCode::Unknown, "internal error in linking compiled code, please report it: {}", messages);
    return output;
}

} // namespace microcuda::codegen
