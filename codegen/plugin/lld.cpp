// Links kernels into a shared object, in this process and with no file on disk.
#include "codegen/plugin/backends.h"
#include "codegen/plugin/llvm_use.h"
#include "support/error.h"
#include "support/memory_file.h"

#include <lld/Common/Driver.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/Object/ArchiveWriter.h>

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <future>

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

// Gives `write` the path of a pipe, and returns what went into it. To write a regular file, LLVM would first take
// over the host's signal handlers, so as to delete its draft in a crash.
template <class Write>
std::string capture(Write write) {
    int ends[2] = {-1, -1};
    const bool isOpen = pipe2(ends, O_CLOEXEC) == 0;
    // Closing the pipe could not mark the end: a child that the host forks meanwhile would keep it open.
    const Descriptor source(ends[0]), sink(ends[1]), finished(eventfd(0, EFD_CLOEXEC));
    if (!isOpen || !finished)
        failSystemCall("create", "a pipe");

    const std::string path = fmt::format("/proc/self/fd/{}", sink.number);
    auto collected = std::async(std::launch::async, [&] {
        std::string bytes;
        char buffer[16384];
        pollfd events[] = {{source.number, POLLIN}, {finished.number, POLLIN}};
        for (bool wasFinished = false; TEMP_FAILURE_RETRY(poll(events, 2, -1)) > 0;) {
            if (events[0].revents)
                bytes.append(buffer, std::max<ssize_t>(read(source.number, buffer, sizeof buffer), 0));
            else if (std::exchange(wasFinished, true)) // poll may have looked at the pipe before the last write
                break;
        }
        return bytes;
    });
    {
        const llvm::scope_exit finish([&] { eventfd_write(finished.number, 1); });
        write(path);
    }
    return collected.get();
}

std::string linkOnThisThread(std::span<const CompiledKernel> kernels) {
    // LLD keeps its state in globals, and resets LLVM's options each time.
    const LlvmUse use(LlvmUse::Access::Exclusive);
    const MemoryFile archive(makeArchive(kernels)->getBuffer());
    const std::string input = archive.path();
    return capture([&](const std::string &output) {
        const char *const arguments[] = {
            "ld.lld",      "--shared",         "--no-undefined", "-Bsymbolic",      "-znoexecstack",
            "--strip-all", "--hash-style=gnu", "--threads=1",    "--whole-archive", input.c_str(),
            "-o",          output.c_str()};
        std::string messages;
        llvm::raw_string_ostream stream(messages);
        if (lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
            fail(ErrorCode::Unknown, "internal error in linking compiled code, please report it: {}", messages);
    });
}

} // namespace

// LLD's allocators are thread_local objects, which are gone by the time that exit handlers, or the host's own
// thread_local destructors, launch a kernel. Only then does another thread link: setting them up takes the dynamic
// loader's lock, which the caller may hold at any other time.
std::string linkWithLld(std::span<const CompiledKernel> kernels) {
    thread_local bool areAllocatorsGone = false;
    if (areAllocatorsGone)
        return std::async(std::launch::async, linkOnThisThread, kernels).get();
    std::string linked = linkOnThisThread(kernels);
    thread_local const llvm::scope_exit endsBeforeThem([] { areAllocatorsGone = true; });
    return linked;
}

} // namespace microcuda::codegen
