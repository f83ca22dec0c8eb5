// As much of 64-bit little-endian ELF as cubins, host binaries and the linker's output need.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace microcuda::elf {

constexpr std::string_view magic = "\177ELF";
constexpr uint64_t headerBytes = 64;

struct Section {
    std::string_view name;
    std::string_view bytes;
};

// These two read the header alone.
uint16_t machineOf(std::string_view file);
uint64_t lengthOf(std::string_view file);

// Those that have contents.
std::vector<Section> sectionsOf(std::string_view file);

// A cubin for sm_89 that has these sections and no code.
std::string makeCubin(std::span<const Section> sections);

} // namespace microcuda::elf
