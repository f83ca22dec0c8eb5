// microcuda pack verify
#include "cli/commands.h"
#include "pack/verified_pack.h"
#include "support/text.h"

#include <fmt/core.h>

namespace microcuda::cli {

int packVerifyCommand(const PackVerifyOptions &options) {
    std::vector<Path> keys;
    if (!options.publicKey.empty())
        keys.emplace_back(options.publicKey);
    const VerifiedPack pack(options.directory, keys);
    pack.checkAllFiles();
    for (const Manifest::Code &code : pack.manifest().code)
        pack.readCode(code);

    std::string signature = "It is not signed.";
    if (const auto signer = pack.signer())
        signature = keys.empty() ? fmt::format("Its signature claims key {} and was not checked; pass --key.", *signer)
                                 : fmt::format("It is signed by key {}.", *signer);
    fmt::print("{} is intact: the manifest and {}. {}\n", printable(options.directory),
               counted(pack.manifest().files().size(), "file"), signature);
    return 0;
}

} // namespace microcuda::cli
