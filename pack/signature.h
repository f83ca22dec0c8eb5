// Ed25519 keys and signatures in the file formats of minisign (https://jedisct1.github.io/minisign/).
#pragma once

#include "support/files.h"

#include <array>
#include <functional>
#include <string>
#include <string_view>

namespace microcuda::minisign {

using KeyId = std::array<unsigned char, 8>;

// As minisign prints it.
std::string nameOf(const KeyId &id);

struct PublicKey {
    KeyId id;
    std::array<unsigned char, 32> key;
};

struct SecretKey {
    KeyId id;
    std::array<unsigned char, 64> key;
};

struct KeyFiles {
    KeyId id;
    std::string publicKey, secretKey;
};

// An empty password leaves the secret key unencrypted.
KeyFiles generateKeys(std::string_view password);

// Each of these throws InvalidImage if its input is damaged.
PublicKey readPublicKey(const Path &file);
SecretKey readSecretKey(const Path &file, const std::function<std::string()> &askPassword);

// Gives the text of a .minisig file, the same each time.
std::string sign(std::string_view message, const SecretKey &key, std::string_view trustedComment);

// The key that a signature claims to be from.
KeyId signerOf(std::string_view signature);

// Throws InvalidImage unless `signature` is `key`'s, of `message`.
void verify(std::string_view message, std::string_view signature, const PublicKey &key);

} // namespace microcuda::minisign
