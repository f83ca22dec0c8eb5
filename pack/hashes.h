// The two hashes, both as lower-case hexadecimal text.
#pragma once

#include <string>
#include <string_view>

namespace microcuda {

// XXH3-128. It names things, and is no defence against tampering.
std::string fingerprint(std::string_view bytes);

// BLAKE2b-256, as `b2sum -l 256` prints it. It vouches for things.
std::string digest(std::string_view bytes);
constexpr size_t digestLength = 64;

// Lets libsodium pick its fastest code and its source of randomness.
void startSodium();

} // namespace microcuda
