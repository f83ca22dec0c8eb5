#include "pack/elf.h"

#include "pack/bytes.h"

#include <elf.h>

#include <algorithm>

namespace microcuda::elf {
namespace {

// Longer names are cut. None that we look for is.
constexpr size_t longestName = 256;

Elf64_Ehdr headerOf(std::string_view file) {
    const auto header = readAt<Elf64_Ehdr>(file);
    if (!file.starts_with(magic) || header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
        fail(ErrorCode::InvalidImage, "the image is not a 64-bit little-endian ELF file");
    if (std::max(header.e_shoff, header.e_phoff) > maxImageBytes)
        fail(ErrorCode::InvalidImage, "the ELF image is damaged, or past the limit of {} bytes", maxImageBytes);
    return header;
}

} // namespace

uint16_t machineOf(std::string_view file) { return headerOf(file).e_machine; }

uint64_t lengthOf(std::string_view file) {
    // In a cubin the program headers follow the section headers.
    const Elf64_Ehdr header = headerOf(file);
    return std::max({headerBytes, header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize,
                     header.e_phoff + uint64_t{header.e_phnum} * header.e_phentsize});
}

std::vector<Section> sectionsOf(std::string_view file) {
    const Elf64_Ehdr header = headerOf(file);
    if (header.e_shoff == 0)
        return {};
    const auto at = [&](uint64_t index) {
        return readAt<Elf64_Shdr>(file, header.e_shoff + index * sizeof(Elf64_Shdr));
    };
    // Numbers too large for the header move to section 0.
    const uint64_t count = header.e_shnum ? header.e_shnum : at(0).sh_size;
    const Elf64_Shdr nameTable = at(header.e_shstrndx == SHN_XINDEX ? at(0).sh_link : header.e_shstrndx);
    const std::string_view names = slice(file, nameTable.sh_offset, nameTable.sh_size);

    std::vector<Section> sections;
    uint64_t claimedBytes = 0;
    for (uint64_t index = 1; index < count; ++index) {
        const Elf64_Shdr section = at(index);
        // A cubin's own section types include some whose size is not space in the file.
        if (section.sh_type != SHT_PROGBITS)
            continue;
        const std::string_view name = slice(names, section.sh_name, names.size() - section.sh_name);
        sections.push_back({beforeNul(name.substr(0, longestName)), slice(file, section.sh_offset, section.sh_size)});
        // Or a small file could have its readers go through the same bytes again and again.
        claimedBytes += section.sh_size;
        if (claimedBytes > 2 * file.size())
            fail(ErrorCode::InvalidImage, "the ELF image is damaged: its sections overlap");
    }
    return sections;
}

std::string makeCubin(std::span<const Section> sections) {
    if (sections.size() + 2 >= SHN_LORESERVE)
        fail(ErrorCode::InvalidValue, "{} inputs are too many for one link", sections.size());
    std::string file(headerBytes, '\0');
    std::string names(1, '\0');
    std::vector<Elf64_Shdr> table(1);
    const auto add = [&](std::string_view name, uint32_t type, const auto &bytes) {
        const auto nameOffset = static_cast<uint32_t>(names.size());
        names.append(name).push_back('\0');
        table.push_back({.sh_name = nameOffset, .sh_type = type, .sh_offset = file.size(), .sh_size = bytes.size()});
        file.append(bytes).append(-file.size() % alignof(Elf64_Shdr), '\0');
    };
    for (const Section &section : sections)
        add(section.name, SHT_PROGBITS, section.bytes);
    add(".shstrtab", SHT_STRTAB, names);

    constexpr unsigned char cudaAbi = 0x41, cudaAbiVersion = 8;
    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT, cudaAbi, cudaAbiVersion},
        .e_type = ET_EXEC,
        .e_machine = EM_CUDA,
        .e_version = EV_CURRENT,
        .e_shoff = file.size(),
        .e_flags = 89 << 8,
        .e_ehsize = headerBytes,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = static_cast<uint16_t>(table.size()),
        .e_shstrndx = static_cast<uint16_t>(table.size() - 1),
    };
    file.replace(0, headerBytes, bytesOf(header));
    for (const Elf64_Shdr &section : table)
        file.append(bytesOf(section));
    return file;
}

} // namespace microcuda::elf
