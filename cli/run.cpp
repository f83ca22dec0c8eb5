// microcuda run: sets the environment, then becomes the program.
#include "cli/check.h"
#include "cli/commands.h"
#include "pack/hashes.h"
#include "pack/recording.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/log.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

namespace microcuda::cli {
namespace {

enum class End : uint8_t { Front, Back };

// Adds to a list that the user may have set too. A nested `microcuda run` adds nothing twice.
void extend(const char *variable, End end, const std::string &item, char separator) {
    const char *current = std::getenv(variable);
    std::string list = current ? current : "";
    if (list.empty())
        list = item;
    else if (end == End::Front && !(list + separator).starts_with(item + separator))
        list = item + separator + list;
    else if (end == End::Back && !(separator + list).ends_with(separator + item))
        list += separator + item;
    setenv(variable, list.c_str(), 1);
}

void setPath(const char *variable, const std::string &path) {
    if (!path.empty())
        setenv(variable, std::filesystem::absolute(path).c_str(), 1);
}

// The dynamic loader's lists have no way to quote these.
bool isSpellable(const Path &path) { return path.native().find_first_of(" \t\n:;$") == std::string::npos; }

// The libraries' folder, or else a link to it in a folder that only this user can write.
Path spellableLibraryDirectory() {
    Path libraries = libraryDirectory();
    if (isSpellable(libraries))
        return libraries;
    const char *temporary = std::getenv("TMPDIR");
    const Path links = Path(temporary && *temporary == '/' && isSpellable(temporary) ? temporary : "/tmp") /
                       fmt::format("microcuda-{}", geteuid());
    makePrivateDirectory(links);
    Path link = links / fingerprint(libraries.native());
    if (symlink(libraries.c_str(), link.c_str()) != 0 && errno != EEXIST)
        failSystemCall("create", link);
    return link;
}

void injectLibraries() {
    const Path libraries = spellableLibraryDirectory();
    if (!isPresent(libraries / "libcuda.so.1"))
        fail(ErrorCode::FileNotFound, "{} has no libcuda.so.1; keep bin/ and lib/ side by side",
             libraryDirectory().native());

    // Preloading by path beats an RPATH that names the vendor's libraries.
    std::string preload = libraries / "libcuda.so.1";
    if (const Path runtime = libraries / "libcudart.so.13"; isPresent(runtime))
        preload += ":" + runtime.native();
    extend("LD_PRELOAD", End::Back, preload, ':');
    extend("LD_LIBRARY_PATH", End::Front, libraries, ':');
    if (const Path auditor = libraries / "libmicrocuda-audit.so"; isPresent(auditor))
        extend("LD_AUDIT", End::Back, auditor, ':');
    // AddressSanitizer would abort on finding that its own library is not the first.
    extend("ASAN_OPTIONS", End::Back, "verify_asan_link_order=0", ':');
}

// With line information a cubin keeps its PTX. The audit library sees to NVRTC and nvJitLink.
void keepPtxInBuilds() {
    extend("NVCC_APPEND_FLAGS", End::Back, "-cudart shared -lineinfo", ' ');
    // PyCUDA runs nvcc too, but must see the flag itself or it would reuse cubins that it cached without.
    extend("PYCUDA_DEFAULT_NVCC_FLAGS", End::Back, "-lineinfo", ' ');
}

} // namespace

int runCommand(const RunOptions &options) {
    if (!options.backend.empty())
        setenv("MICROCUDA_BACKEND", options.backend.c_str(), 1);
    if (!options.record.empty())
        startRecording(options.record);
    setPath("MICROCUDA_PACK", options.pack);
    setPath("MICROCUDA_RECORD", options.record);
    if (const auto status = options.check ? forkUnderChecker(options.report) : std::nullopt)
        return *status;
    injectLibraries();
    keepPtxInBuilds();

    std::vector<char *> arguments(options.command.size() + 1);
    for (size_t index = 0; index < options.command.size(); ++index)
        arguments[index] = const_cast<char *>(options.command[index].c_str());
    execvp(arguments[0], arguments.data());

    const int reason = errno;
    log(LogLevel::Error, fmt::format("cannot run {}: {}", arguments[0], std::strerror(reason)));
    return reason == ENOENT ? 127 : 126; // as shells have it
}

} // namespace microcuda::cli
