// Under the checker, device memory lies far from any other, at addresses that are never used again.
#pragma once

#include <cstddef>
#include <cstdint>

namespace microcuda::check {

// Zero-filled and page-aligned. Throws Error.
std::byte *takeIsolated(size_t bytes);

// A further byte for each of those, also zero at first, to say whether it was written.
uint8_t *flagsOfIsolated(std::byte *start, size_t bytes);

// Gives the pages back. They stay mapped, and read as zero.
void clearIsolated(std::byte *start, size_t bytes);

} // namespace microcuda::check
