#include "pack/host_binary.h"

#include "pack/bytes.h"
#include "pack/elf.h"
#include "pack/fatbin.h"
#include "support/text.h"

#include <ar.h>

#include <algorithm>

namespace microcuda {
namespace {

void scanElf(std::string_view file, EmbeddedFatbins &found) {
    for (const elf::Section &section : elf::sectionsOf(file)) {
        if (section.name == ".nv_fatbin")
            std::ranges::copy(fatbin::splitSection(section.bytes), std::back_inserter(found.complete));
        else if (section.name == "__nv_relfatbin")
            std::ranges::copy(fatbin::splitSection(section.bytes), std::back_inserter(found.relocatable));
    }
}

void scanArchive(std::string_view archive, EmbeddedFatbins &found) {
    for (uint64_t offset = SARMAG; offset < archive.size();) {
        const auto header = readAt<ar_hdr>(archive, offset);
        const auto size = parseNumber<uint64_t>(split(bytesOf(header.ar_size), ' ').front());
        if (!size)
            fail(ErrorCode::InvalidImage, "the archive is damaged at byte {}", offset);
        if (const std::string_view member = slice(archive, offset + sizeof header, *size);
            member.starts_with(elf::magic))
            scanElf(member, found);
        offset += sizeof header + *size + *size % 2;
    }
}

} // namespace

EmbeddedFatbins findEmbeddedFatbins(std::string_view binary) {
    EmbeddedFatbins found;
    (binary.starts_with(ARMAG) ? scanArchive : scanElf)(binary, found);
    return found;
}

} // namespace microcuda
