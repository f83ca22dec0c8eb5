// NVIDIA's fatbin container: one program as PTX and as cubins for several architectures. Only its wrapper is
// published; the fields here were found by varying nvcc 13.0's options.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace microcuda::fatbin {

constexpr std::string_view magic = "\x50\xED\x55\xBA";
constexpr uint64_t headerBytes = 16;

struct Entry {
    enum class Kind : uint16_t { Ptx = 1, Cubin = 2, LtoIr = 8 };

    Kind kind;
    uint32_t architecture;
    uint64_t flags;
    uint64_t expandedBytes;
    std::string_view sourceName; // only with line information
    std::string_view options;    // for ptxas
    std::string_view stored;

    std::string contents() const;
};

// Reads the header alone.
uint64_t lengthOf(std::string_view fatbin);

std::vector<Entry> entriesOf(std::string_view fatbin);

// Splits a section of a host binary, where fatbins lie end to end.
std::vector<std::string_view> splitSection(std::string_view section);

} // namespace microcuda::fatbin
