// The text files of a pack: its manifest, its signature, and profiles.
#include "pack/manifest.h"
#include "pack/hashes.h"
#include "pack/signature.h"
#include "tests/fuzz/fuzz.h"

void microcuda::fuzz(std::string_view input) {
    attempt([&] { parseProfile(input); });
    attempt([&] { minisign::verify("", input, {.id = minisign::signerOf(input)}); });
    attempt([&] { parseManifest(input); });

    // No mutation would get past the checksum.
    const Manifest manifest = parseManifest(fmt::format("{}checksum {}\n", input, digest(input)));
    for (const PackFile &file : manifest.files())
        require(Path(file.path).is_relative() && !file.path.contains("/.") && !file.path.starts_with('.'),
                "files lie inside the pack");
    const std::string text = formatManifest(manifest);
    require(formatManifest(parseManifest(text)) == text, "a manifest survives being written and read");
}
