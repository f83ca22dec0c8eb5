// microcuda pack keygen and microcuda pack sign
#include "cli/commands.h"
#include "pack/hashes.h"
#include "pack/signature.h"
#include "pack/verified_pack.h"
#include "support/error.h"
#include "support/text.h"

#include <fcntl.h>
#include <unistd.h>

#include <iostream>

namespace microcuda::cli {
namespace {

std::string askPassword(const char *prompt) {
    std::string line;
    if (!isatty(STDIN_FILENO))
        std::getline(std::cin, line);
    else if (const char *typed = getpass(prompt))
        line = typed;
    return withPlainLineEnds(line);
}

std::string chooseNewPassword() {
    std::string password = askPassword("Password: ");
    if (password.empty())
        fail(ErrorCode::InvalidValue, "the password is empty; leave out --encrypt for a key without one");
    if (isatty(STDIN_FILENO) && askPassword("The same again: ") != password)
        fail(ErrorCode::InvalidValue, "the two passwords differ");
    return password;
}

} // namespace

int packKeygenCommand(const PackKeygenOptions &options) {
    const Path secretFile = options.secretKey;
    const Path publicFile =
        options.publicKey.empty() ? Path(secretFile).replace_extension(".pub") : Path(options.publicKey);
    if (secretFile == publicFile)
        fail(ErrorCode::InvalidValue, "both keys would be written to {}; name another", secretFile.native());
    for (const Path &file : {secretFile, publicFile})
        if (isPresent(file))
            fail(ErrorCode::InvalidValue, "{} exists, and keys are never overwritten; move it or name another",
                 file.native());

    const minisign::KeyFiles keys = minisign::generateKeys(options.encrypt ? chooseNewPassword() : "");
    const Descriptor secret(open(secretFile.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!secret)
        failSystemCall("write", secretFile);
    try {
        secret.write(keys.secretKey, secretFile);
        replaceFile(publicFile, keys.publicKey);
    } catch (const Error &) {
        unlink(secretFile.c_str()); // half a pair is of no use, and would block the next attempt
        throw;
    }
    fmt::print("Made key {}. Keep {} secret, and ship {} beside libcuda.so.1 as microcuda.pub.\n",
               minisign::nameOf(keys.id), printable(secretFile.native()), printable(publicFile.native()));
    return 0;
}

int packSignCommand(const PackSignOptions &options) {
    const VerifiedPack pack(options.directory);
    pack.checkAllFiles();
    const minisign::SecretKey key =
        minisign::readSecretKey(options.secretKey, [] { return askPassword("Password: "); });
    replaceFile(pack.directory() / signatureFileName,
                minisign::sign(pack.manifestText(), key, "microcuda pack " + digest(pack.manifestText())),
                Durability::SurvivesPowerLoss);
    fmt::print("Signed {} with key {}.\n", printable(options.directory), minisign::nameOf(key.id));
    return 0;
}

} // namespace microcuda::cli
