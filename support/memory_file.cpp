#include "support/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace microcuda {

constexpr const char *description = "a file in memory";

MemoryFile::MemoryFile(std::string_view bytes) : file(memfd_create("microcuda", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
    if (!file)
        failSystemCall("create", description);
    file.write(bytes, description);
    if (fcntl(file.number, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_SEAL) != 0)
        failSystemCall("seal", description);
}

std::string MemoryFile::path() const {
    // Not "self", which a debugger that reads the loader's list would take for itself.
    std::error_code problem;
    const Path process = std::filesystem::read_symlink("/proc/self", problem);
    struct stat status{};
    if (problem || fstat(file.number, &status) != 0)
        failSystemCall("load code without", "/proc");

    // Descriptor numbers are reused, and dlopen answers a path that it knows with the earlier object. So the path
    // also spells the inode number, in binary digits that mean nothing to the kernel.
    std::string path = "/proc/" + process.native() + "/fd/";
    for (uint64_t bits = status.st_ino; bits != 0; bits >>= 1)
        path += bits & 1 ? "./" : "/";
    return path + std::to_string(file.number);
}

} // namespace microcuda
