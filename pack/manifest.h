// microcuda-pack.txt, the text that says what a pack holds and vouches for each file; see docs/pack-format.md.
#pragma once

#include "pack/api_profile.h"
#include "pack/switches.h"

#include <microcuda/kernel.h>

#include <map>
#include <string>
#include <vector>

namespace microcuda {

constexpr std::string_view manifestFileName = "microcuda-pack.txt";
constexpr std::string_view signatureFileName = "microcuda-pack.txt.minisig";
constexpr uint32_t packFormatVersion = 1;

struct PackFile {
    std::string path; // FOLDER/NAME, inside the pack
    uint64_t size = 0;
    std::string digest;

    auto operator<=>(const PackFile &) const = default;
};

// What a pack demands of its process and shows to it. A profile file is these lines of a manifest.
struct Profile {
    std::vector<std::string> switchPatterns; // variables that count as switches even if the pack sets none of them
    ApiProfile api;
};

struct Manifest {
    struct Image {
        std::string module;
        std::string name; // for people
    };
    struct Code {
        std::string module;
        std::string target; // text, since a later release may add targets that this one passes over
        std::string recipe; // a fingerprint of all that went into the file, for reuse
        PackFile file;
    };
    struct Override {
        std::string kernel;
        std::string machine; // "x86-64" or "aarch64"
        PackFile file;
    };

    uint32_t format = packFormatVersion;
    uint32_t kernelAbi = McKernelAbiVersion;
    Switches switches;
    Profile profile;
    std::map<std::string, Image> images; // by identity
    std::vector<Code> code;
    std::vector<Override> overrides;

    std::vector<PackFile> files() const;
};

std::string formatManifest(const Manifest &manifest);
std::vector<std::string> formatProfile(const Profile &profile);

// Both throw InvalidImage.
Manifest parseManifest(std::string_view text);
Profile parseProfile(std::string_view text);

} // namespace microcuda
