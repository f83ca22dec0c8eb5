// Each file is a comment line and then a record in base64. A signature has two more lines: a trusted comment, and a
// second signature that covers the first and that comment.
#include "pack/signature.h"

#include "pack/bytes.h"
#include "pack/hashes.h"
#include "support/text.h"

#include <sodium.h>

namespace microcuda::minisign {
namespace {

using Algorithm = std::array<char, 2>;
constexpr Algorithm ed25519 = {'E', 'd'}, prehashedEd25519 = {'E', 'D'}, scrypt = {'S', 'c'}, blake2b = {'B', '2'};
constexpr Algorithm noAlgorithm = {};

constexpr std::string_view untrustedPrefix = "untrusted comment: ", trustedPrefix = "trusted comment: ";
constexpr uint64_t maxKeyFileBytes = 64 * 1024;

using Signature = std::array<unsigned char, crypto_sign_BYTES>;
using Checksum = std::array<unsigned char, 32>;

struct PublicKeyRecord {
    Algorithm algorithm;
    PublicKey key;
};

struct [[gnu::packed]] SecretKeyRecord {
    struct Secret {
        SecretKey key;
        Checksum checksum;
    };
    Algorithm algorithm, derivation, checksumAlgorithm;
    std::array<unsigned char, crypto_pwhash_scryptsalsa208sha256_SALTBYTES> salt;
    uint64_t operationLimit, memoryLimit;
    Secret secret;
};

struct SignatureRecord {
    Algorithm algorithm;
    KeyId signer;
    Signature signature;
};

struct SignatureFile {
    SignatureRecord record;
    std::string_view trustedComment;
    Signature overall;
};

const unsigned char *unsignedData(std::string_view bytes) {
    return reinterpret_cast<const unsigned char *>(bytes.data());
}

std::string_view withoutCarriageReturn(std::string_view line) {
    return line.substr(0, line.size() - line.ends_with('\r'));
}

template <size_t size>
std::array<unsigned char, size> hashOf(std::string_view bytes) {
    startSodium();
    std::array<unsigned char, size> hash;
    crypto_generichash(hash.data(), size, unsignedData(bytes), bytes.size(), nullptr, 0);
    return hash;
}

template <class Record>
std::string encode(const Record &record) {
    char text[sodium_base64_ENCODED_LEN(sizeof record, sodium_base64_VARIANT_ORIGINAL)];
    return sodium_bin2base64(text, sizeof text, unsignedData(bytesOf(record)), sizeof record,
                             sodium_base64_VARIANT_ORIGINAL);
}

// A record has one spelling. That is checked here, since libsodium 1.0.18 reads any byte above 127 as a slash.
template <class Record>
std::optional<Record> decode(std::string_view line) {
    const std::string_view text = withoutCarriageReturn(line);
    Record record = {};
    const int status = sodium_base642bin(reinterpret_cast<unsigned char *>(&record), sizeof record, text.data(),
                                         text.size(), nullptr, nullptr, nullptr, sodium_base64_VARIANT_ORIGINAL);
    return status == 0 && encode(record) == text ? std::optional(record) : std::nullopt;
}

// The comment is optional here, as `minisign -P` takes a key without one.
template <class Record>
Record readKeyRecord(const Path &file, std::string_view kind) {
    const std::string text = withPlainLineEnds(readFile(file, maxKeyFileBytes));
    const auto lines = split(trimmed(text), '\n');
    const auto record = decode<Record>(trimmed(lines[lines.size() > 1 && lines[0].starts_with(untrustedPrefix)]));
    if (!record || record->algorithm != ed25519)
        fail(ErrorCode::InvalidImage, "{} is not a {} key; `microcuda pack keygen` makes a pair", file.native(), kind);
    return *record;
}

Checksum checksumOf(const SecretKey &key) {
    return hashOf<sizeof(Checksum)>(std::string(bytesOf(ed25519)).append(bytesOf(key)));
}

// Encrypts and decrypts alike.
void applyPassword(SecretKeyRecord &record, std::string_view password) {
    startSodium();
    unsigned char stream[sizeof record.secret];
    if (crypto_pwhash_scryptsalsa208sha256(stream, sizeof stream, password.data(), password.size(), record.salt.data(),
                                           record.operationLimit, record.memoryLimit) != 0)
        fail(ErrorCode::OutOfMemory, "there is not enough memory to turn the password into a key");
    for (size_t index = 0; index < sizeof stream; ++index)
        reinterpret_cast<unsigned char *>(&record.secret)[index] ^= stream[index];
}

SignatureFile parseSignature(std::string_view text) {
    const auto lines = split(text, '\n');
    if (lines.size() == 5 && lines[0].starts_with(untrustedPrefix) && lines[2].starts_with(trustedPrefix) &&
        lines[4].empty()) {
        const auto record = decode<SignatureRecord>(lines[1]);
        const auto overall = decode<Signature>(lines[3]);
        if (record && overall && (record->algorithm == ed25519 || record->algorithm == prehashedEd25519))
            return {*record, withoutCarriageReturn(lines[2].substr(trustedPrefix.size())), *overall};
    }
    fail(ErrorCode::InvalidImage, "the signature is damaged");
}

std::string overallMessage(const Signature &signature, std::string_view trustedComment) {
    return std::string(bytesOf(signature)).append(trustedComment);
}

} // namespace

std::string nameOf(const KeyId &id) { return fmt::format("{:016X}", std::bit_cast<uint64_t>(id)); }

KeyFiles generateKeys(std::string_view password) {
    startSodium();
    PublicKey publicKey;
    SecretKey secretKey;
    randombytes_buf(publicKey.id.data(), publicKey.id.size());
    secretKey.id = publicKey.id;
    crypto_sign_keypair(publicKey.key.data(), secretKey.key.data());

    SecretKeyRecord record = {ed25519, noAlgorithm, blake2b, {}, 0, 0, {secretKey, checksumOf(secretKey)}};
    if (!password.empty()) {
        record.derivation = scrypt;
        randombytes_buf(record.salt.data(), record.salt.size());
        record.operationLimit = crypto_pwhash_scryptsalsa208sha256_OPSLIMIT_SENSITIVE;
        record.memoryLimit = crypto_pwhash_scryptsalsa208sha256_MEMLIMIT_SENSITIVE;
        applyPassword(record, password);
    }
    const auto file = [&](std::string_view kind, const std::string &encoded) {
        return fmt::format("{}minisign {} key {}\n{}\n", untrustedPrefix, kind, nameOf(publicKey.id), encoded);
    };
    return {publicKey.id, file("public", encode(PublicKeyRecord{ed25519, publicKey})), file("secret", encode(record))};
}

PublicKey readPublicKey(const Path &file) { return readKeyRecord<PublicKeyRecord>(file, "public").key; }

SecretKey readSecretKey(const Path &file, const std::function<std::string()> &askPassword) {
    auto record = readKeyRecord<SecretKeyRecord>(file, "secret");
    const bool isEncrypted = record.derivation != noAlgorithm;
    if (isEncrypted)
        applyPassword(record, askPassword());
    // `minisign -G -W` leaves the checksum zero.
    if (record.secret.checksum != checksumOf(record.secret.key) &&
        (isEncrypted || record.secret.checksum != Checksum{}))
        fail(ErrorCode::InvalidImage, "{} is damaged{}", file.native(),
             isEncrypted ? ", or the password is wrong" : "");
    return record.secret.key;
}

std::string sign(std::string_view message, const SecretKey &key, std::string_view trustedComment) {
    const auto signatureOf = [&](std::string_view bytes) {
        Signature signature;
        crypto_sign_detached(signature.data(), nullptr, unsignedData(bytes), bytes.size(), key.key.data());
        return signature;
    };
    const SignatureRecord record = {prehashedEd25519, key.id, signatureOf(bytesOf(hashOf<64>(message)))};
    return fmt::format("{}signature\n{}\n{}{}\n{}\n", untrustedPrefix, encode(record), trustedPrefix, trustedComment,
                       encode(signatureOf(overallMessage(record.signature, trustedComment))));
}

KeyId signerOf(std::string_view signature) { return parseSignature(signature).record.signer; }

void verify(std::string_view message, std::string_view signature, const PublicKey &key) {
    const auto [record, trustedComment, overall] = parseSignature(signature);
    if (record.signer != key.id)
        fail(ErrorCode::InvalidImage, "it is signed by key {}, not by the required key {}", nameOf(record.signer),
             nameOf(key.id));
    const auto holds = [&](const Signature &claim, std::string_view bytes) {
        return crypto_sign_verify_detached(claim.data(), unsignedData(bytes), bytes.size(), key.key.data()) == 0;
    };
    const auto hash = hashOf<64>(message);
    if (!holds(record.signature, record.algorithm == prehashedEd25519 ? bytesOf(hash) : message) ||
        !holds(overall, overallMessage(record.signature, trustedComment)))
        fail(ErrorCode::InvalidImage, "the signature does not match the manifest");
}

} // namespace microcuda::minisign
