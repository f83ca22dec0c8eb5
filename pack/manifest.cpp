#include "pack/manifest.h"

#include "pack/hashes.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

#include <algorithm>
#include <array>

namespace microcuda {
namespace {

constexpr std::string_view firstKeyword = "microcuda-pack ";

// In the order of Refusal.
constexpr std::array<std::string_view, 5> refusalNames = {"future-version", "per-thread-stream", "unknown-name",
                                                          "unknown-extra-key", "repeated-extra-key"};

// Hands out the space-separated fields of one line.
class Line {
public:
    Line(std::string_view text, size_t number) : whole(text), rest(text), number(number) {}

    [[noreturn]] void refuse(std::string_view cause) const {
        fail(ErrorCode::InvalidImage, "line {} ({:.40}) {}", number, printable(whole), cause);
    }

    std::string word() {
        const auto parts = split(rest, ' ', 2);
        if (parts[0].empty())
            refuse("lacks a field");
        rest = parts.size() == 2 ? parts[1] : "";
        return std::string(parts[0]);
    }

    uint64_t count(uint64_t limit) {
        const auto value = parseNumber<uint64_t>(word());
        if (!value || *value > limit)
            refuse(fmt::format("needs a number of at most {}", limit));
        return *value;
    }

    PackFile file() {
        PackFile file{word(), count(maxFileBytes), word()};
        const auto parts = split(file.path, '/');
        const auto isPlain = [](std::string_view part) {
            return !part.empty() && part.front() != '.' && printable(part) == part;
        };
        if (parts.size() != 2 || !std::ranges::all_of(parts, isPlain))
            refuse("names a path that is not FOLDER/FILE inside the pack");
        return file;
    }

    std::string_view remainder() { return std::exchange(rest, ""); }

    void finish() const {
        if (!rest.empty())
            refuse("has too many fields");
    }

private:
    std::string_view whole, rest;
    size_t number;
};

void readProfileLine(std::string_view keyword, Line &line, Profile &profile) {
    if (keyword == "switch-pattern") {
        profile.switchPatterns.push_back(line.word());
    } else if (keyword == "api-ceiling") {
        profile.api.versionCeiling = static_cast<int>(line.count(99999));
    } else if (keyword == "api-withhold") {
        profile.api.withheld.push_back(line.word());
    } else if (keyword == "api-unsupported") {
        profile.api.unsupported.push_back(line.word());
    } else if (keyword == "api-code") {
        const auto *name = std::ranges::find(refusalNames, line.word());
        if (name == refusalNames.end())
            line.refuse("names an unknown refusal");
        profile.api.codes[static_cast<Refusal>(name - refusalNames.begin())] = static_cast<int>(line.count(999));
    } else {
        line.refuse("is not understood by this release of MicroCUDA");
    }
}

void readManifestLine(std::string_view keyword, Line &line, Manifest &manifest) {
    if (keyword == "microcuda-pack") {
        manifest.format = line.count(packFormatVersion);
    } else if (keyword == "kernel-abi") {
        manifest.kernelAbi = line.count(UINT32_MAX);
    } else if (keyword == "switches") {
        for (const std::string_view assignment : split(line.remainder(), ','))
            if (!assignment.empty())
                addSwitch(manifest.switches, assignment);
    } else if (keyword == "image") {
        const std::string identity = line.word();
        manifest.images[identity] = {line.word(), std::string(line.remainder())};
    } else if (keyword == "code") {
        manifest.code.push_back({line.word(), line.word(), line.word(), line.file()});
    } else if (keyword == "native") {
        manifest.overrides.push_back({line.word(), line.word(), line.file()});
    } else {
        readProfileLine(keyword, line, manifest.profile);
    }
}

template <class Result>
Result readLines(std::string_view text, void (*read)(std::string_view, Line &, Result &)) {
    Result result;
    size_t number = 0;
    for (const std::string_view contents : split(text, '\n')) {
        Line line(contents, ++number);
        if (contents.empty() || contents.starts_with('#'))
            continue;
        read(line.word(), line, result);
        line.finish();
    }
    return result;
}

// People write profiles, so there any run of blanks separates two fields.
std::string withSingleSpaces(std::string_view text) {
    std::string plain = withPlainLineEnds(text), result;
    std::ranges::replace(plain, '\t', ' ');
    for (const char c : plain)
        if (c != ' ' || !(result.empty() || result.back() == ' ' || result.back() == '\n'))
            result += c;
    return result;
}

std::string checksumLine(std::string_view body) { return fmt::format("checksum {}\n", digest(body)); }

void refuseIfNewer(std::string_view what, uint64_t version, uint64_t known) {
    if (version > known)
        fail(ErrorCode::InvalidImage, "its {} version {} is newer than this release's {}; upgrade MicroCUDA", what,
             version, known);
}

} // namespace

std::vector<PackFile> Manifest::files() const {
    std::vector<PackFile> all;
    std::ranges::transform(code, std::back_inserter(all), &Code::file);
    std::ranges::transform(overrides, std::back_inserter(all), &Override::file);
    // Two targets may get the same code, and then share a file.
    std::ranges::sort(all);
    all.erase(std::ranges::unique(all).begin(), all.end());
    return all;
}

std::vector<std::string> formatProfile(const Profile &profile) {
    std::vector<std::string> rules;
    const auto addEach = [&](std::string_view keyword, const std::vector<std::string> &patterns) {
        for (const std::string &pattern : patterns)
            rules.push_back(fmt::format("{} {}", keyword, pattern));
    };
    addEach("switch-pattern", profile.switchPatterns);
    if (profile.api.versionCeiling)
        rules.push_back(fmt::format("api-ceiling {}", profile.api.versionCeiling));
    addEach("api-withhold", profile.api.withheld);
    addEach("api-unsupported", profile.api.unsupported);
    for (const auto &[refusal, code] : profile.api.codes)
        rules.push_back(fmt::format("api-code {} {}", refusalNames[static_cast<int>(refusal)], code));
    return rules;
}

std::string formatManifest(const Manifest &manifest) {
    const auto fields = [](const PackFile &file) { return fmt::format("{} {} {}", file.path, file.size, file.digest); };
    std::string text = fmt::format("{}{}\nkernel-abi {}\nswitches {}\n", firstKeyword, manifest.format,
                                   manifest.kernelAbi, formatSwitches(manifest.switches));
    for (const std::string &rule : formatProfile(manifest.profile))
        text += rule + "\n";
    for (const auto &[identity, image] : manifest.images)
        text += fmt::format("image {} {} {}\n", identity, image.module, printable(image.name));
    for (const Manifest::Code &code : manifest.code)
        text += fmt::format("code {} {} {} {}\n", code.module, code.target, code.recipe, fields(code.file));
    for (const Manifest::Override &native : manifest.overrides)
        text += fmt::format("native {} {} {}\n", native.kernel, native.machine, fields(native.file));
    return text + checksumLine(text);
}

Manifest parseManifest(std::string_view text) {
    // The version comes first, since a newer format may have another kind of checksum.
    if (!text.starts_with(firstKeyword))
        fail(ErrorCode::InvalidImage, "it does not start as a manifest does");
    const std::string_view version = split(text.substr(firstKeyword.size()), '\n', 2).front();
    if (version.ends_with('\r'))
        fail(ErrorCode::InvalidImage, "its line ends were converted to CRLF; copy packs as binary files");
    refuseIfNewer("format", parseNumber<uint64_t>(version).value_or(0), packFormatVersion);

    const std::string_view body = text.substr(0, text.rfind('\n', text.size() - 2) + 1);
    if (text.substr(body.size()) != checksumLine(body))
        fail(ErrorCode::InvalidImage, "it does not match its checksum");

    Manifest manifest = readLines(body, readManifestLine);
    refuseIfNewer("kernel ABI", manifest.kernelAbi, McKernelAbiVersion);
    return manifest;
}

Profile parseProfile(std::string_view text) { return readLines(withSingleSpaces(text), readProfileLine); }

} // namespace microcuda
