// Every fact is a file of its own, named by its content and renamed into place. So writers need no lock, a writer
// that is killed leaves nothing half done, and recordings merge by copying.
#include "pack/recording.h"

#include "pack/hashes.h"
#include "pack/image.h"
#include "support/error.h"
#include "support/text.h"

#include <algorithm>

namespace microcuda {
namespace {

constexpr std::string_view markerName = "microcuda-recording.txt";
constexpr std::string_view marker = "microcuda-recording 1\n";

void addFile(const Path &path, std::string_view bytes) {
    if (!isPresent(path))
        replaceFile(path, bytes);
}

std::string_view extensionOf(std::string_view image) {
    const ImageKind kind = kindOf(image);
    return kind == ImageKind::Text ? ".ptx" : kind == ImageKind::Fatbin ? ".fatbin" : ".cubin";
}

[[noreturn]] void failDamaged(const Path &file) {
    fail(ErrorCode::InvalidImage, "{} is damaged; delete it and record again", file.native());
}

} // namespace

void startRecording(const Path &directory) {
    makeDirectories(directory);
    addFile(directory / markerName, marker);
}

void recordImage(const Path &directory, const std::string &identity, std::string_view image) {
    startRecording(directory);
    addFile(directory / fmt::format("{}{}", identity, extensionOf(image)), image);
}

void recordLaunch(const Path &directory, const std::string &identity, std::string_view kernel, Dim3 block) {
    const std::string line = fmt::format("{} {} {}\n", identity, kernel, formatBlockShape(block));
    addFile(directory / (fingerprint(line) + ".launch"), line);
}

bool isRecording(const Path &directory) { return isPresent(directory / markerName); }

std::vector<RecordedImage> readRecording(const Path &directory) {
    if (withPlainLineEnds(readFile(directory / markerName)) != marker)
        fail(ErrorCode::InvalidImage,
             "the recording {} is damaged or has a newer format; upgrade MicroCUDA or record again",
             directory.native());

    std::map<std::string, RecordedImage> images;
    for (const Path &file : std::filesystem::directory_iterator(directory)) {
        if (const Path extension = file.extension(); extension == ".launch") {
            const std::string text = withPlainLineEnds(readFile(file));
            const auto fields = split(split(text, '\n').front(), ' ');
            const auto block = fields.size() == 3 ? parseBlockShape(fields[2]) : std::nullopt;
            if (!block)
                failDamaged(file);
            images[std::string(fields[0])].launches[std::string(fields[1])].insert(*block);
        } else if (extension == ".ptx" || extension == ".fatbin" || extension == ".cubin") {
            RecordedImage &image = images[file.stem()];
            image.file = file;
            image.bytes = readFile(file);
            if (identityOf(image.bytes) != file.stem())
                failDamaged(file);
        }
    }

    std::vector<RecordedImage> result;
    for (auto &[identity, image] : images)
        if (!image.file.empty()) // deleting an image is how one leaves it out
            result.push_back(std::move(image));
    return result;
}

std::optional<Dim3> parseBlockShape(std::string_view text) {
    constexpr uint32_t maxThreads = 1024, maxDepth = 64;
    Dim3 block = {1, 1, 1};
    std::ranges::transform(split(text, ',', block.size()), block.begin(),
                           [](std::string_view size) { return parseNumber<uint16_t>(size).value_or(0); });
    const uint64_t threads = uint64_t{block[0]} * block[1] * block[2];
    return threads > 0 && threads <= maxThreads && block[2] <= maxDepth ? std::optional(block) : std::nullopt;
}

std::string formatBlockShape(Dim3 block) { return fmt::format("{},{},{}", block[0], block[1], block[2]); }

} // namespace microcuda
