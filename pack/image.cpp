#include "pack/image.h"

#include "pack/bytes.h"
#include "pack/elf.h"
#include "pack/fatbin.h"
#include "pack/hashes.h"

#include <elf.h>

#include <algorithm>
#include <climits>
#include <tuple>

namespace microcuda {
namespace {

constexpr uint32_t deviceArchitecture = 89;
constexpr std::string_view linkInputSection = ".microcuda.input";
constexpr std::string_view debugPtxSection = ".nv_debug_ptx_txt"; // nvJitLink appends a number for each input

constexpr std::string_view wrapperMagic = "\xB1\x43\x62\x46";

// As in NVIDIA's fatbinary_section.h.
struct FatbinWrapper {
    uint32_t magic;
    uint32_t version;
    const char *fatbin;
    const char *const *linkedFatbins; // in version 2: null-terminated
};

std::string_view fatbinAt(const char *start) {
    if (!start || std::strncmp(start, fatbin::magic.data(), fatbin::magic.size()) != 0)
        fail(ErrorCode::InvalidImage, "the fatbin wrapper does not lead to a fatbin");
    return {start, fatbin::lengthOf({start, fatbin::headerBytes})};
}

std::string_view unwrap(const FatbinWrapper &wrapper, std::string &storage) {
    std::vector<std::string_view> inputs;
    for (const char *const *input = wrapper.linkedFatbins; wrapper.version == 2 && input && *input; ++input)
        inputs.push_back(fatbinAt(*input));
    storage = makeRelocatableProgram(std::move(inputs));
    return storage.empty() ? fatbinAt(wrapper.fatbin) : storage;
}

// A braced list would copy the text, which may be hundreds of megabytes.
std::vector<PtxSource> onlySource(std::string_view name, std::string text) {
    text.resize(beforeNul(text).size());
    std::vector<PtxSource> sources;
    sources.push_back({std::string(name), std::move(text)});
    return sources;
}

// With line information a cubin keeps its PTX, with a NUL for each newline.
std::vector<PtxSource> ptxInCubin(std::string_view cubin, std::string_view name) {
    std::vector<PtxSource> sources;
    for (const elf::Section &section : elf::sectionsOf(cubin)) {
        if (section.name.starts_with(debugPtxSection) && !section.bytes.empty()) {
            sources.push_back({std::string(name), std::string(section.bytes)});
            std::ranges::replace(sources.back().text, '\0', '\n');
        }
    }
    return sources;
}

// Best first: PTX before cubins, and then the newest architecture.
std::vector<fatbin::Entry> candidatesIn(std::string_view image) {
    std::vector<fatbin::Entry> entries = fatbin::entriesOf(image);
    std::erase_if(entries, [](const fatbin::Entry &entry) {
        return entry.architecture > deviceArchitecture ||
               (entry.kind != fatbin::Entry::Kind::Ptx && entry.kind != fatbin::Entry::Kind::Cubin);
    });
    std::ranges::sort(entries, {}, [](const fatbin::Entry &entry) {
        return std::tuple(entry.kind, deviceArchitecture - entry.architecture, entry.stored.data());
    });
    return entries;
}

// The limit on what is decompressed holds for an image as a whole, however many entries and inputs it has.
class Expander {
public:
    std::string contentsOf(const fatbin::Entry &entry) {
        if (entry.expandedBytes >= room)
            fail(ErrorCode::InvalidImage, "the image is damaged, or expands past the limit of {} bytes", maxImageBytes);
        room -= entry.expandedBytes;
        return entry.contents();
    }

private:
    uint64_t room = maxImageBytes;
};

std::vector<PtxSource> ptxInFatbin(std::string_view image, std::string_view name, Expander &expander) {
    for (const fatbin::Entry &entry : candidatesIn(image)) {
        const std::string label =
            entry.sourceName.empty() ? std::string(name) : fmt::format("{}.ptx", entry.sourceName.substr(0, PATH_MAX));
        std::string contents = expander.contentsOf(entry);
        std::vector<PtxSource> sources = entry.kind == fatbin::Entry::Kind::Ptx ? onlySource(label, std::move(contents))
                                                                                : ptxInCubin(contents, label);
        const bool fuses = !entry.options.contains("fmad false") && !entry.options.contains("fmad=false");
        for (PtxSource &source : sources)
            source.fuseMultiplyAdd = fuses;
        if (!sources.empty())
            return sources;
    }
    return {};
}

std::vector<PtxSource> ptxInInput(std::string_view image, std::string_view name, Expander &expander) {
    switch (kindOf(image)) {
    case ImageKind::Text:
        if (image.starts_with("\xFF\xFE") || image.starts_with("\xFE\xFF"))
            fail(ErrorCode::InvalidImage, "{} is UTF-16 text; save it as UTF-8", name);
        // Text with any of these is PTX, whose faults the parser can name.
        if (!image.contains(".version") && !image.contains(".target") && !image.contains(".entry"))
            break;
        return onlySource(name, std::string(image));
    case ImageKind::Fatbin:
        if (auto sources = ptxInFatbin(image, name, expander); !sources.empty())
            return sources;
        fail(ErrorCode::NoBinaryForGpu,
             "{} is a fatbin with no PTX for compute capability 8.9 or lower; build it with "
             "-arch=sm_89 or -lineinfo, or with clang's --cuda-include-ptx=all",
             name);
    case ImageKind::Cubin:
        if (auto sources = ptxInCubin(image, name); !sources.empty())
            return sources;
        fail(ErrorCode::NoBinaryForGpu,
             "{} is a cubin with no PTX inside; build it with -lineinfo, start a program "
             "that compiles at run time with `microcuda run`, or seal it with `microcuda pack build --alias`",
             name);
    case ImageKind::LtoIr:
        fail(ErrorCode::NoBinaryForGpu, "{} is LTO-IR, which holds no PTX; build it without -dlto", name);
    case ImageKind::LlvmBitcode:
    case ImageKind::HostBinary:
        break;
    }
    fail(ErrorCode::InvalidImage, "{} is not PTX, a fatbin or a cubin", name);
}

} // namespace

ImageKind kindOf(std::string_view bytes) {
    if (bytes.starts_with(fatbin::magic))
        return ImageKind::Fatbin;
    if (bytes.starts_with(elf::magic))
        return elf::machineOf(bytes) == EM_CUDA ? ImageKind::Cubin : ImageKind::HostBinary;
    if (bytes.starts_with("!<arch>\n"))
        return ImageKind::HostBinary;
    if (bytes.starts_with("\xED\x43\x4E\x7F"))
        return ImageKind::LtoIr;
    return bytes.starts_with("BC\xC0\xDE") ? ImageKind::LlvmBitcode : ImageKind::Text;
}

std::string_view imageAt(const void *pointer, std::string &storage) {
    const auto *start = static_cast<const char *>(pointer);
    const std::string_view magic(start, strnlen(start, 4)); // no magic number has a zero byte
    if (magic == wrapperMagic)
        return unwrap(readAt<FatbinWrapper>({start, sizeof(FatbinWrapper)}), storage);
    if (magic == fatbin::magic)
        return fatbinAt(start);
    if (magic == elf::magic)
        return {start, elf::lengthOf({start, elf::headerBytes})};
    const std::string_view text(start, strnlen(start, maxImageBytes + 1));
    if (text.size() > maxImageBytes)
        fail(ErrorCode::InvalidImage, "the image is past the limit of {} bytes; split the module", maxImageBytes);
    return text;
}

std::string_view imageIn(std::string_view bytes) {
    switch (kindOf(bytes)) {
    case ImageKind::Text:
        return beforeNul(bytes);
    case ImageKind::Fatbin:
        return slice(bytes, 0, fatbin::lengthOf(bytes));
    case ImageKind::Cubin:
        return slice(bytes, 0, elf::lengthOf(bytes));
    default:
        return bytes;
    }
}

std::string identityOf(std::string_view image) {
    const auto identify = [](std::string_view bytes) { return fmt::format("{}-{}", fingerprint(bytes), bytes.size()); };
    const std::vector<std::string_view> inputs = linkInputsOf(image);
    if (inputs.size() == 1)
        return identify(inputs.front());
    std::string list = "link";
    for (const std::string_view input : inputs)
        list += " " + identify(input);
    return identify(list);
}

std::string makeLinkContainer(std::span<const std::string_view> inputs) {
    std::vector<elf::Section> sections;
    for (const std::string_view input : inputs)
        for (const std::string_view leaf : linkInputsOf(input))
            sections.push_back({linkInputSection, leaf});
    return elf::makeCubin(sections);
}

std::vector<std::string_view> linkInputsOf(std::string_view image) {
    std::vector<std::string_view> inputs;
    if (kindOf(image) == ImageKind::Cubin)
        for (const elf::Section &section : elf::sectionsOf(image))
            if (section.name == linkInputSection)
                inputs.push_back(section.bytes);
    return inputs.empty() ? std::vector{image} : inputs;
}

std::string makeRelocatableProgram(std::vector<std::string_view> fatbins) {
    std::erase_if(fatbins, [](std::string_view fatbin) { return !carriesPtx(fatbin); });
    std::ranges::sort(fatbins);
    return fatbins.empty() ? "" : makeLinkContainer(fatbins);
}

bool carriesPtx(std::string_view image) {
    if (kindOf(image) == ImageKind::Cubin)
        return !ptxInCubin(image, "").empty();
    Expander expander;
    return std::ranges::any_of(candidatesIn(image), [&](const fatbin::Entry &entry) {
        return entry.kind == fatbin::Entry::Kind::Ptx || !ptxInCubin(expander.contentsOf(entry), "").empty();
    });
}

std::vector<PtxSource> extractPtx(std::string_view image, std::string_view name) {
    const std::vector<std::string_view> inputs = linkInputsOf(image);
    std::vector<PtxSource> sources;
    Expander expander;
    for (size_t index = 0; index < inputs.size(); ++index) {
        const std::string label = inputs.size() == 1 ? std::string(name) : fmt::format("{}[{}]", name, index);
        std::ranges::move(ptxInInput(inputs[index], label, expander), std::back_inserter(sources));
    }
    return sources;
}

} // namespace microcuda
