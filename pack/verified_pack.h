// A pack whose manifest has passed its checks, and the only way to read a pack's files.
#pragma once

#include "pack/code_object.h"
#include "pack/manifest.h"
#include "support/files.h"

#include <optional>
#include <span>

namespace microcuda {

// Everything here throws NotFound if there is no pack, and InvalidImage if it is refused.
class VerifiedPack {
public:
    // Checks the manifest, and that each of the public keys in `keyFiles` has signed it.
    explicit VerifiedPack(Path directory, std::span<const Path> keyFiles = {});

    const Path &directory() const { return root; }
    const Manifest &manifest() const { return contents; }
    const std::string &manifestText() const { return text; }

    // The key that the signature claims, if there is one.
    std::optional<std::string> signer() const;

    // The bytes that are returned are the bytes that were checked.
    std::string read(const PackFile &file) const;
    CodeObject readCode(const Manifest::Code &code) const;
    void checkAllFiles() const;

private:
    std::string readSignature() const;

    // Runs `step`, and turns whatever goes wrong into a refusal of the pack on account of `file`.
    template <class Step>
    auto checking(std::string_view file, Step step) const;

    Path root;
    std::string text;
    Manifest contents;
};

} // namespace microcuda
