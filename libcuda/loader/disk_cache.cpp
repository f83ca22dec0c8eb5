// An entry is one file, named by its key's fingerprint and renamed into place. It holds a digest and then a code
// object as a pack has it. The digest covers the name too, so an entry under the wrong name is a damaged one.
#include "libcuda/loader/disk_cache.h"

#include "pack/hashes.h"
#include "support/error.h"
#include "support/files.h"
#include "support/log.h"
#include "support/settings.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

namespace microcuda::loader::cache {
namespace {

constexpr int compressionLevel = 1;
constexpr uint64_t defaultMegabytes = 1024;
constexpr uint64_t blockBytes = 4096;

std::optional<Path> configuredDirectory() {
    std::error_code ignored;
    if (const auto chosen = setting("CACHE_DIR"))
        return *chosen == "off" ? std::nullopt : std::optional<Path>(std::filesystem::absolute(*chosen, ignored));
    if (const char *base = secure_getenv("XDG_CACHE_HOME"); base && *base == '/')
        return Path(base) / "microcuda";
    if (const char *home = secure_getenv("HOME"); home && *home == '/')
        return Path(home) / ".cache/microcuda";
    return std::nullopt;
}

// Whoever can write an entry can run code in this process, so each user has a folder that no other can enter.
const Path *openDirectory() try {
    const auto parent = configuredDirectory();
    if (!parent)
        return nullptr;
    makeDirectories(*parent);
    const Path directory = *parent / fmt::format("kernels-{}", geteuid());
    makePrivateDirectory(directory);
    return new Path(directory);
} catch (const Error &problem) {
    // A read-only home is ordinary; a folder that others can write is not.
    log(problem.code == ErrorCode::InvalidValue ? LogLevel::Error : LogLevel::Info,
        fmt::format("compiled kernels will not be cached: {}", problem.what()));
    return nullptr;
}

Path entryFor(std::string_view key) { return *directory() / (fingerprint(key) + ".co"); }

std::string sealOf(const Path &entry, std::string_view object) {
    return digest(entry.filename().native() + digest(object));
}

uint64_t budget() {
    static const uint64_t bytes = numericSetting("CACHE_MB", 1, 1 << 30).value_or(defaultMegabytes) << 20;
    return bytes;
}

// Most entries are smaller than the block that they take.
uint64_t spaceFor(uint64_t size) { return (size + blockBytes - 1) / blockBytes * blockBytes; }

// Deletes the entries that were used longest ago, and drafts that killed writers left, until the rest fit in `room`.
void trim(uint64_t room) {
    struct Entry {
        std::pair<time_t, long> used;
        uint64_t size;
        Path path;
    };
    std::vector<Entry> entries;
    for (const Path &path : std::filesystem::directory_iterator(*directory()))
        if (struct stat status{}; lstat(path.c_str(), &status) == 0)
            entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, spaceFor(status.st_size), path});
    std::ranges::sort(entries, std::greater(), &Entry::used);
    uint64_t total = 0;
    for (const Entry &entry : entries) {
        total += entry.size;
        if (total > room)
            unlink(entry.path.c_str());
    }
}

// Listing the folder is slow, so writers draw lots for it: on average it happens once for each 1/128 of the
// budget that is written, which is sixteen times before the eighth that it leaves free is used up. The entry's name
// serves as the random number.
void trimNowAndThen(const Path &entry, uint64_t size) {
    if (std::hash<std::string>()(entry.filename()) % (budget() / 128) < spaceFor(size))
        trim(budget() - budget() / 8);
}

} // namespace

const Path *directory() {
    static const Path *const path = openDirectory();
    return path;
}

std::optional<CodeObject> find(std::string_view key) {
    if (!directory())
        return std::nullopt;
    const Path entry = entryFor(key);
    const Descriptor file(open(entry.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
    // The folder was ours when we first looked, but another user may since have put one in its place.
    if (struct stat status{}; !file || fstat(file.number, &status) != 0 || status.st_uid != geteuid())
        return std::nullopt;
    try {
        const std::string bytes = file.read(maxFileBytes, entry);
        const auto object = std::string_view(bytes).substr(std::min(digestLength, bytes.size()));
        if (!bytes.starts_with(sealOf(entry, object)))
            fail(ErrorCode::InvalidImage, "it does not match its hash");
        futimens(file.number, nullptr); // marks it as used
        return decodeCodeObject(object);
    } catch (const Error &problem) {
        log(LogLevel::Info, fmt::format("rebuilding {}: {}", entry.native(), problem.what()));
        return std::nullopt;
    }
}

void store(std::string_view key, const CodeObject &object) try {
    if (!directory())
        return;
    const Path entry = entryFor(key);
    const std::string bytes = encodeCodeObject(object, compressionLevel);
    if (bytes.size() > budget() / 2)
        fail(ErrorCode::OutOfMemory, "{} bytes would crowd out the rest; raise MICROCUDA_CACHE_MB", bytes.size());
    replaceFile(entry, sealOf(entry, bytes) + bytes);
    trimNowAndThen(entry, bytes.size());
} catch (const std::runtime_error &problem) {
    log(LogLevel::Info, fmt::format("cannot add to the cache: {}", problem.what()));
}

} // namespace microcuda::loader::cache
