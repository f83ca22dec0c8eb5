#include "pack/verified_pack.h"

#include "pack/hashes.h"
#include "pack/signature.h"
#include "support/error.h"

namespace microcuda {
namespace {

constexpr uint64_t maxManifestBytes = 64 << 20;
constexpr uint64_t maxSignatureBytes = 64 << 10;

} // namespace

template <class Step>
auto VerifiedPack::checking(std::string_view file, Step step) const {
    try {
        return step();
    } catch (const Error &problem) {
        const std::string_view cause = problem.what();
        const bool namesCure = cause.contains("; ");
        fail(ErrorCode::InvalidImage, "the pack {} is refused: {}: {}{}", root.native(), file, cause,
             namesCure ? "" : "; reinstall the pack or build it again");
    }
}

VerifiedPack::VerifiedPack(Path directory, std::span<const Path> keyFiles) : root(std::move(directory)) {
    // A folder that has lost only its manifest is a damaged pack, not a missing one.
    if (!isPresent(root / manifestFileName) && !isPresent(root / "modules"))
        fail(ErrorCode::NotFound, "there is no pack at {}; name a folder made by `microcuda pack build`",
             root.native());
    text = checking(manifestFileName, [&] { return readFile(root / manifestFileName, maxManifestBytes); });
    contents = checking(manifestFileName, [&] { return parseManifest(text); });

    for (const Path &keyFile : keyFiles) {
        const minisign::PublicKey key = checking("the required key", [&] {
            if (!isPresent(keyFile))
                fail(ErrorCode::InvalidImage, "{} does not exist; name a public key file", keyFile.native());
            return minisign::readPublicKey(keyFile);
        });
        checking(signatureFileName, [&] {
            if (!isPresent(root / signatureFileName))
                fail(ErrorCode::InvalidImage, "it is missing, and {} requires a signature; use `microcuda pack sign`",
                     keyFile.native());
            minisign::verify(text, readSignature(), key);
        });
    }
}

std::string VerifiedPack::readSignature() const { return readFile(root / signatureFileName, maxSignatureBytes); }

std::optional<std::string> VerifiedPack::signer() const {
    if (!isPresent(root / signatureFileName))
        return std::nullopt;
    return checking(signatureFileName, [&] { return minisign::nameOf(minisign::signerOf(readSignature())); });
}

std::string VerifiedPack::read(const PackFile &file) const {
    return checking(file.path, [&] {
        std::string bytes = readFile(root / file.path, file.size);
        if (bytes.size() != file.size)
            fail(ErrorCode::InvalidImage, "it has {} bytes of {}", bytes.size(), file.size);
        if (digest(bytes) != file.digest)
            fail(ErrorCode::InvalidImage, "it does not match its hash in the manifest");
        return bytes;
    });
}

CodeObject VerifiedPack::readCode(const Manifest::Code &code) const {
    const std::string bytes = read(code.file);
    return checking(code.file.path, [&] { return decodeCodeObject(bytes); });
}

void VerifiedPack::checkAllFiles() const {
    for (const PackFile &file : contents.files())
        read(file);
}

} // namespace microcuda
