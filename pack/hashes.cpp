#include "pack/hashes.h"

#include "support/error.h"

#include <sodium.h>
#include <xxhash.h>

namespace microcuda {

std::string fingerprint(std::string_view bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string digest(std::string_view bytes) {
    startSodium();
    unsigned char hash[digestLength / 2];
    crypto_generichash(hash, sizeof hash, reinterpret_cast<const unsigned char *>(bytes.data()), bytes.size(), nullptr,
                       0);
    char text[digestLength + 1];
    return sodium_bin2hex(text, sizeof text, hash, sizeof hash);
}

void startSodium() {
    static const bool started = sodium_init() >= 0;
    if (!started)
        fail(ErrorCode::OperatingSystem, "libsodium cannot start");
}

} // namespace microcuda
