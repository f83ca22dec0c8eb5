// New files never overwrite different old ones, since each is named by its content. So the one rename that replaces
// the manifest moves from the old pack to the new, and at every moment the folder holds one of them whole.
#include "pack-builder/writer.h"

#include "pack/hashes.h"
#include "support/error.h"

#include <fcntl.h>
#include <sys/file.h>

namespace microcuda::builder {
namespace {

constexpr size_t nameDigits = 32;

// The folder may be the user's own, so we delete only what a build made.
bool isOurs(const std::string &name) {
    return name.find_first_not_of("0123456789abcdef") == nameDigits ||
           (name.starts_with('.') && name.ends_with(".draft"));
}

} // namespace

PackFile PackWriter::add(std::string_view folder, std::string_view suffix, std::string bytes) {
    PackFile file = {.size = bytes.size(), .digest = digest(bytes)};
    file.path = fmt::format("{}/{}{}", folder, file.digest.substr(0, nameDigits), suffix);
    files[file.path] = std::move(bytes);
    return file;
}

bool PackWriter::commit(const Path &directory, const Manifest &manifest) const {
    makeDirectories(directory);
    const Descriptor lock(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    flock(lock.number, LOCK_EX); // against another build's sweep; some network file systems cannot, and go without

    for (const auto &[path, bytes] : files) {
        makeDirectories((directory / path).parent_path());
        replaceFile(directory / path, bytes, Durability::SurvivesPowerLoss);
    }
    const Path manifestFile = directory / manifestFileName;
    const std::string text = formatManifest(manifest);
    const bool isChanged = !isPresent(manifestFile) || readFile(manifestFile) != text;
    if (isChanged)
        replaceFile(manifestFile, text, Durability::SurvivesPowerLoss);

    for (const Path folder : {"modules", "native"})
        if (isPresent(directory / folder))
            for (const Path &file : std::filesystem::directory_iterator(directory / folder))
                if (isOurs(file.filename()) && !files.contains(folder / file.filename()))
                    std::filesystem::remove(file);
    return isChanged && std::filesystem::remove(directory / signatureFileName);
}

} // namespace microcuda::builder
