#include "support/files.h"

#include "support/error.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace microcuda {
namespace {

// O_NONBLOCK keeps a FIFO from stalling the call that would find out that it is one.
constexpr int readFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;

uint64_t regularFileSize(const Descriptor &file, const Path &path) {
    struct stat status{};
    if (!file || fstat(file.number, &status) != 0)
        failSystemCall("read", path);
    if (!S_ISREG(status.st_mode))
        fail(ErrorCode::FileNotFound, "cannot read {}: it is not a regular file", path.native());
    return status.st_size;
}

} // namespace

void failSystemCall(std::string_view action, const Path &path) {
    const int reason = errno;
    fail(reason == ENOENT || reason == ENOTDIR ? ErrorCode::FileNotFound : ErrorCode::OperatingSystem,
         "cannot {} {}: {}", action, path.native(), std::generic_category().message(reason));
}

Descriptor::~Descriptor() {
    if (number >= 0)
        close(number);
}

std::string Descriptor::read(uint64_t atMost, const Path &name) const {
    std::string bytes(std::min(atMost, regularFileSize(*this, name)), '\0');
    size_t done = 0;
    while (done < bytes.size()) {
        const ssize_t count = TEMP_FAILURE_RETRY(pread(number, &bytes[done], bytes.size() - done, done));
        if (count < 0)
            failSystemCall("read", name);
        if (count == 0)
            break;
        done += count;
    }
    bytes.resize(done);
    return bytes;
}

void Descriptor::write(std::string_view bytes, const Path &name) const {
    // Past `ulimit -f`, even in a memory file, the system would end the process with SIGXFSZ.
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
        std::max<off_t>(lseek(number, 0, SEEK_CUR), 0) + bytes.size() > limit.rlim_cur) {
        errno = EFBIG;
        failSystemCall("write", name);
    }
    while (!bytes.empty()) {
        const ssize_t count = TEMP_FAILURE_RETRY(::write(number, bytes.data(), bytes.size()));
        if (count < 0)
            failSystemCall("write", name);
        bytes.remove_prefix(count);
    }
}

std::string readFile(const Path &path, uint64_t limit) {
    const Descriptor file(open(path.c_str(), readFlags));
    const uint64_t size = regularFileSize(file, path);
    if (size > limit)
        fail(ErrorCode::InvalidImage, "{} has {} bytes, where at most {} are allowed", path.native(), size, limit);
    return file.read(size, path);
}

std::string readFileStart(const Path &path, uint64_t bytes) {
    return Descriptor(open(path.c_str(), readFlags)).read(bytes, path);
}

void replaceFile(const Path &path, std::string_view bytes, Durability durability) {
    // Process numbers would not do: containers and hosts that share a folder repeat them.
    uint64_t nonce = 0;
    if (getentropy(&nonce, sizeof nonce) != 0)
        failSystemCall("name a draft of", path);
    const Path draft = path.parent_path() / fmt::format(".{:016x}.draft", nonce);
    const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file)
        failSystemCall("write", path);
    try {
        file.write(bytes, path);
        if ((durability == Durability::SurvivesPowerLoss && fsync(file.number) != 0) ||
            rename(draft.c_str(), path.c_str()) != 0)
            failSystemCall("write", path);
    } catch (...) {
        unlink(draft.c_str());
        throw;
    }
}

void makeDirectories(const Path &path) {
    std::error_code problem;
    std::filesystem::create_directories(path, problem);
    if (problem)
        fail(ErrorCode::OperatingSystem, "cannot create the folder {}: {}", path.native(), problem.message());
}

void makePrivateDirectory(const Path &path) {
    struct stat status{};
    if ((mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) || lstat(path.c_str(), &status) != 0)
        failSystemCall("create", path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
        fail(ErrorCode::InvalidValue, "{} is not a folder that only this user can change; delete it", path.native());
    if ((status.st_mode & (S_IRWXG | S_IRWXO)) && chmod(path.c_str(), 0700) != 0)
        failSystemCall("protect", path);
}

bool isPresent(const Path &path) {
    struct stat status{};
    return lstat(path.c_str(), &status) == 0 || (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG);
}

} // namespace microcuda
