#include "pack-builder/inputs.h"

#include "codegen/plugin/compiler.h"
#include "pack/elf.h"
#include "pack/hashes.h"
#include "pack/host_binary.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

#include <algorithm>

namespace microcuda::builder {
namespace {

enum class Origin : uint8_t {
    Named,    // the user asked for it
    Incident, // it came along with something else, and the program may never load it
    Recorded, // a program loaded it, or tried to
};

// The containers' messages speak of "the image"; this says which.
template <class Step>
void reading(const Path &file, Step step) try {
    step();
} catch (const Error &problem) {
    if (std::string_view(problem.what()).contains(file.native()))
        throw;
    fail(problem.code, "{}: {}", file.native(), problem.what());
}

bool isInputInFolder(const Path &file) {
    constexpr std::string_view extensions[] = {".ptx", ".fatbin", ".cubin", ".ll", ".bc"};
    return std::ranges::find(extensions, file.extension().native()) != std::end(extensions);
}

bool mayEmbedFatbins(const Path &file) {
    const std::string start = readFileStart(file, 8);
    return start.starts_with("\177ELF\2\1") || start == "!<arch>\n";
}

// The C strings that look like whole modules, which a program may hand to the driver as they are.
std::vector<std::string_view> findPtxStrings(std::string_view binary) {
    std::vector<std::string_view> found;
    if (!binary.starts_with(elf::magic))
        return found;
    for (const auto &[name, bytes] : elf::sectionsOf(binary)) {
        if (!name.starts_with(".rodata") && name != ".data")
            continue;
        for (size_t at = 0; (at = bytes.find(".address_size", at)) != bytes.npos;) {
            const size_t start = bytes.rfind('\0', at) + 1;
            at = std::min(bytes.find('\0', at), bytes.size());
            if (const auto text = bytes.substr(start, at - start); text.contains(".version") && text.contains(".entry"))
                found.push_back(text);
        }
    }
    return found;
}

class Gatherer {
public:
    explicit Gatherer(const Request &request) : request(request) {}

    std::vector<InputModule> gather() {
        for (const Alias &alias : request.aliases)
            reading(alias.ptx, [&] { addAlias(alias); });
        for (const Path &input : request.inputs)
            std::filesystem::is_directory(input) ? addFolder(input) : addFile(input, Origin::Named);
        if (modules.empty())
            fail(ErrorCode::InvalidValue, "the inputs hold no PTX, so there is nothing to seal");

        std::vector<InputModule> result;
        result.reserve(modules.size());
        for (auto &[id, module] : modules)
            result.push_back(std::move(module));
        return result;
    }

private:
    void addAlias(const Alias &alias) {
        const std::string bytes = readFile(alias.image);
        const std::string_view image = imageIn(bytes);
        aliases[identityOf(image)] = extractPtx(imageIn(readFile(alias.ptx)), alias.ptx.native());
        // It may be one input of a link, which does not compile alone.
        addImage(image, alias.image, request.inputs.empty() ? Origin::Named : Origin::Incident);
    }

    void addFolder(const Path &folder) {
        if (isRecording(folder)) {
            for (const RecordedImage &image : readRecording(folder))
                addRecorded(image);
            return;
        }
        if (isPresent(folder / manifestFileName))
            return; // a pack, perhaps the one being replaced
        const std::filesystem::directory_iterator listing(folder);
        for (const auto &entry : std::set(begin(listing), end(listing))) {
            if (entry.path().filename().native().starts_with('.'))
                continue;
            if (entry.is_directory() && !entry.is_symlink())
                addFolder(entry);
            else if (isInputInFolder(entry))
                addFile(entry, Origin::Named);
            else if (entry.is_regular_file() && mayEmbedFatbins(entry))
                addFile(entry, Origin::Incident);
        }
    }

    void addRecorded(const RecordedImage &image) try {
        InputModule &module = addImage(image.bytes, image.file, Origin::Recorded);
        for (const auto &[kernel, shapes] : image.launches)
            module.launches[kernel].insert(shapes.begin(), shapes.end());
        module.required |= !image.launches.empty();
    } catch (const Error &problem) {
        if (!image.launches.empty())
            throw;
        log(LogLevel::Error,
            fmt::format("warning: left out, as the program could not load it either: {}", problem.what()));
    }

    void addFile(const Path &file, Origin origin) {
        reading(file, [&] {
            const std::string bytes = readFile(file);
            const ImageKind kind = kindOf(bytes);
            if (kind == ImageKind::HostBinary)
                addHostBinary(bytes, file, origin);
            else if (kind == ImageKind::LlvmBitcode || file.extension() == ".ll")
                addLlvmIr(bytes, file);
            else
                addImage(imageIn(bytes), file, origin);
        });
    }

    void addHostBinary(std::string_view binary, const Path &file, Origin origin) {
        auto [complete, relocatable] = findEmbeddedFatbins(binary);
        std::erase_if(complete, [](std::string_view fatbin) { return !carriesPtx(fatbin); });
        const std::string linked = makeRelocatableProgram(relocatable);
        const std::vector<std::string_view> strings = findPtxStrings(binary);
        if (origin == Origin::Named && complete.empty() && linked.empty() && strings.empty())
            fail(ErrorCode::NoBinaryForGpu,
                 "{} embeds no PTX for compute capability 8.9 or lower; build it with "
                 "-arch=sm_89, or record a run of it with `microcuda run --record`",
                 file.native());
        // An -rdc program also has the cubin that nvlink made of the same code, which the driver passes over.
        for (const std::string_view fatbin : complete)
            addImage(fatbin, file, linked.empty() ? Origin::Named : Origin::Incident);
        if (!linked.empty())
            addImage(linked, file, origin);
        for (const std::string_view text : strings)
            addImage(text, file, Origin::Incident);
    }

    void addLlvmIr(std::string_view ir, const Path &file) {
        const std::string ptx =
            codegen::compiler().emitPtx(kindOf(ir) == ImageKind::Text ? withPlainLineEnds(ir) : ir, file.native(),
                                        request.libdevice.empty() ? "" : readFile(request.libdevice));
        const Path name = file.filename().replace_extension(".ptx");
        if (!request.ptxDirectory.empty()) {
            if (const auto [saved, isNew] = savedPtx.emplace(name, ptx); !isNew && saved->second != ptx)
                fail(ErrorCode::InvalidValue, "two inputs would be saved as {}; rename one", name.native());
            makeDirectories(request.ptxDirectory);
            replaceFile(request.ptxDirectory / name, ptx);
        }
        nameImage(addImage(ptx, name, Origin::Named), imageIn(ir), file);
    }

    std::vector<PtxSource> sourcesOf(std::string_view image, const Path &file) const {
        std::vector<PtxSource> sources;
        for (const std::string_view input : linkInputsOf(image)) {
            const auto alias = aliases.find(identityOf(input));
            std::ranges::copy(alias != aliases.end() ? alias->second : extractPtx(input, file.native()),
                              std::back_inserter(sources));
        }
        applySwitches(request.switches, sources);
        return sources;
    }

    InputModule &addImage(std::string_view image, const Path &file, Origin origin) {
        std::vector<PtxSource> sources = sourcesOf(image, file);
        std::string summary;
        for (const PtxSource &source : sources)
            summary += fmt::format("{} {}\n", fingerprint(source.text), source.fuseMultiplyAdd);
        const std::string id = fingerprint(summary);

        InputModule &module = modules.try_emplace(id, id, std::move(sources)).first->second;
        module.onlyRecorded &= origin == Origin::Recorded;
        module.required |= origin == Origin::Named;
        nameImage(module, image, file);
        // A program that reads the file as text hands over other bytes, if an editor has left its marks on it.
        if (kindOf(image) == ImageKind::Text && origin != Origin::Recorded) {
            std::string withoutReturns(image);
            std::erase(withoutReturns, '\r');
            nameImage(module, withoutReturns, file);
            nameImage(module, withPlainLineEnds(image), file);
        }
        return module;
    }

    // Neither the inputs' order nor their folders may show in the pack.
    static void nameImage(InputModule &module, std::string_view image, const Path &file) {
        const std::string name = file.filename();
        std::string &known = module.images.try_emplace(identityOf(image), name).first->second;
        known = std::min(known, name);
    }

    const Request &request;
    std::map<std::string, std::vector<PtxSource>> aliases; // by identity
    std::map<Path, std::string> savedPtx;
    std::map<std::string, InputModule> modules;
};

} // namespace

std::vector<InputModule> gatherInputs(const Request &request) { return Gatherer(request).gather(); }

} // namespace microcuda::builder
