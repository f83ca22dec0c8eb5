#include "pack/fatbin.h"

#include "pack/bytes.h"
#include "pack/compression.h"

namespace microcuda::fatbin {
namespace {

struct Header {
    uint32_t magic;
    uint16_t version;
    uint16_t headerBytes;
    uint64_t bodyBytes;
};
static_assert(sizeof(Header) == headerBytes);

// Counts from the start of the entry.
struct Range {
    uint32_t offset, size;
};

struct EntryHeader {
    Entry::Kind kind;
    uint16_t version;
    uint32_t headerBytes;
    uint64_t paddedBytes;
    uint32_t compressedBytes;
    uint32_t optionsRange; // the offset of a Range, or 0
    uint16_t minorVersion, majorVersion;
    uint32_t architecture;
    Range sourceName;
    uint64_t flags;
    uint64_t reserved;
    uint64_t expandedBytes;
};
static_assert(sizeof(EntryHeader) == 64);

constexpr uint64_t lz4Flag = 0x2000, zstdFlag = 0x8000;

} // namespace

std::string Entry::contents() const {
    if (flags & zstdFlag)
        return decompressZstd(stored, expandedBytes);
    return flags & lz4Flag ? decompressLz4(stored, expandedBytes) : std::string(stored);
}

uint64_t lengthOf(std::string_view fatbin) {
    const auto header = readAt<Header>(fatbin);
    if (!fatbin.starts_with(magic) || header.version != 1 || header.headerBytes < headerBytes)
        fail(ErrorCode::InvalidImage, "the fatbin's header is damaged or of an unknown version");
    if (header.bodyBytes > maxImageBytes)
        fail(ErrorCode::InvalidImage, "the fatbin is damaged, or past the limit of {} bytes", maxImageBytes);
    return header.headerBytes + header.bodyBytes;
}

std::vector<Entry> entriesOf(std::string_view fatbin) {
    std::string_view rest = slice(fatbin, 0, lengthOf(fatbin)).substr(readAt<Header>(fatbin).headerBytes);
    std::vector<Entry> entries;
    while (!rest.empty()) {
        const auto header = readAt<EntryHeader>(rest);
        if (header.headerBytes < sizeof header)
            fail(ErrorCode::InvalidImage, "an entry of the fatbin is damaged");
        const std::string_view padded = slice(rest, header.headerBytes, header.paddedBytes);
        const std::string_view whole = rest.substr(0, header.headerBytes + padded.size());
        const auto text = [&](Range range) { return beforeNul(slice(whole, range.offset, range.size)); };
        entries.push_back({
            .kind = header.kind,
            .architecture = header.architecture,
            .flags = header.flags,
            .expandedBytes = header.flags & (lz4Flag | zstdFlag) ? header.expandedBytes : padded.size(),
            .sourceName = text(header.sourceName),
            .options = header.optionsRange ? text(readAt<Range>(whole, header.optionsRange)) : "",
            .stored = header.compressedBytes ? slice(padded, 0, header.compressedBytes) : padded,
        });
        rest.remove_prefix(whole.size());
    }
    return entries;
}

std::vector<std::string_view> splitSection(std::string_view section) {
    std::vector<std::string_view> fatbins;
    for (size_t start = 0; (start = section.find_first_not_of('\0', start)) != std::string_view::npos;) {
        fatbins.push_back(slice(section, start, lengthOf(section.substr(start))));
        start += fatbins.back().size();
    }
    return fatbins;
}

} // namespace microcuda::fatbin
