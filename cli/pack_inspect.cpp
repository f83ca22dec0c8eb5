// microcuda pack inspect. Scripts read the JSON, so its fields are only ever added to.
#include "cli/commands.h"
#include "pack/gpu_target.h"
#include "pack/recording.h"
#include "pack/verified_pack.h"
#include "support/text.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace microcuda::cli {
namespace {

using Json = nlohmann::ordered_json;

struct Module {
    std::map<std::string, std::string> images; // identity -> name
    std::vector<Manifest::Code> code;
    ModuleDescription description;
    std::map<std::string, std::vector<std::string>> variants; // by kernel
};

std::string nameOf(BlockClass blocks) {
    if (blocks.kind == BlockClass::Kind::Exact)
        return formatBlockShape(blocks.shape);
    if (blocks.kind == BlockClass::Kind::Line)
        return "*,1,1";
    return blocks.shape[0] == 1 ? "*,*,*" : fmt::format("{}n,*,*", blocks.shape[0]);
}

std::map<std::string, Module> modulesOf(const VerifiedPack &pack) {
    std::map<std::string, Module> modules;
    for (const auto &[identity, image] : pack.manifest().images)
        modules[image.module].images[identity] = image.name;
    for (const Manifest::Code &code : pack.manifest().code) {
        Module &module = modules[code.module];
        module.code.push_back(code);
        if (module.code.size() > 1)
            continue; // every target has the same description
        CodeObject object = pack.readCode(code);
        module.description = std::move(object.module);
        for (const KernelVariant &variant : object.variants)
            module.variants[variant.kernel].push_back(nameOf(variant.blocks));
    }
    return modules;
}

template <class Range, class Convert>
Json listOf(Range &&items, Convert convert) {
    Json list = Json::array();
    for (auto &item : items)
        list.push_back(convert(item));
    return list;
}

Json toJson(const std::string &id, Module &module) {
    const auto parameter = [](const Parameter &item) {
        return Json{{"name", item.name}, {"type", item.type}, {"offset", item.offset}, {"size", item.size}};
    };
    const auto kernel = [&](const KernelDescription &item) {
        return Json{{"name", item.name},
                    {"parameters", listOf(item.parameters, parameter)},
                    {"parameter_bytes", item.parameterBytes},
                    {"shared_bytes", item.staticSharedBytes},
                    {"block_shapes", module.variants[item.name]},
                    {"unsupported", item.unsupported.empty() ? Json() : Json(item.unsupported)}};
    };
    const auto image = [](const auto &item) { return Json{{"identity", item.first}, {"name", item.second}}; };
    const auto code = [](const Manifest::Code &item) {
        return Json{{"target", item.target}, {"path", item.file.path}, {"size", item.file.size}};
    };
    const auto variable = [](const VariableDescription &item) {
        return Json{{"name", item.name}, {"size", item.size}};
    };
    return {{"id", id},
            {"images", listOf(module.images, image)},
            {"code", listOf(module.code, code)},
            {"kernels", listOf(module.description.kernels, kernel)},
            {"variables", listOf(module.description.variables, variable)}};
}

std::vector<std::string> targetsOf(const Manifest &manifest) {
    std::set<std::string> targets;
    for (const Manifest::Code &code : manifest.code)
        targets.insert(code.target);
    return {targets.begin(), targets.end()};
}

uint64_t sizeOf(const VerifiedPack &pack) {
    uint64_t bytes = pack.manifestText().size();
    for (const PackFile &file : pack.manifest().files())
        bytes += file.size;
    return bytes;
}

void printJson(const VerifiedPack &pack) {
    const Manifest &manifest = pack.manifest();
    const auto signer = pack.signer();
    const auto native = [](const Manifest::Override &item) {
        return Json{
            {"kernel", item.kernel}, {"machine", item.machine}, {"path", item.file.path}, {"size", item.file.size}};
    };
    const Json report = {
        {"format", manifest.format},
        {"kernel_abi", manifest.kernelAbi},
        {"size", sizeOf(pack)},
        {"targets", targetsOf(manifest)},
        {"switches", manifest.switches},
        {"profile", formatProfile(manifest.profile)},
        {"signer", signer ? Json(*signer) : Json()},
        {"modules", listOf(modulesOf(pack), [](auto &item) { return toJson(item.first, item.second); })},
        {"overrides", listOf(manifest.overrides, native)}};
    fmt::print("{}\n", report.dump(2, ' ', false, Json::error_handler_t::replace));
}

void printRow(std::string_view label, std::string_view value) {
    fmt::print("{:<10}{}\n", label, printable(value.empty() ? "none" : value));
}

void printTable(const VerifiedPack &pack) {
    const Manifest &manifest = pack.manifest();
    const auto signer = pack.signer();
    printRow("format", fmt::format("{}, kernel ABI {}", manifest.format, manifest.kernelAbi));
    printRow("size", counted(sizeOf(pack), "byte"));
    printRow("targets", join(targetsOf(manifest), ", "));
    printRow("switches", formatSwitches(manifest.switches));
    for (const std::string &rule : formatProfile(manifest.profile))
        printRow("profile", rule);
    printRow("signer", signer ? *signer + " (as claimed; `pack verify --key` checks it)" : "");
    for (const Manifest::Override &native : manifest.overrides)
        printRow("override", fmt::format("{} for {}, {} bytes", native.kernel, native.machine, native.file.size));

    for (auto &[id, module] : modulesOf(pack)) {
        fmt::print("\n");
        printRow("module", id);
        for (const auto &[identity, name] : module.images)
            printRow("  image", fmt::format("{}  {}", identity, name));
        for (const Manifest::Code &code : module.code)
            printRow("  code", fmt::format("{:<10}{:>10} bytes", code.target, code.file.size));
        for (const KernelDescription &kernel : module.description.kernels) {
            std::vector<std::string> types(kernel.parameters.size());
            std::ranges::transform(kernel.parameters, types.begin(), &Parameter::type);
            const std::vector<std::string> &shapes = module.variants[kernel.name];
            const bool hasGpuCode = gpuTargetNamed(module.code.back().target).has_value();
            const char *omission =
                gpuTargetNamed(module.code.front().target) ? "no CPU is a target" : "it was never launched";
            const std::string reason = kernel.unsupported.empty() ? omission : kernel.unsupported;
            printRow("  kernel", fmt::format("{}({})  {}", kernel.name, join(types, ", "),
                                             shapes.empty() ? (hasGpuCode ? "GPU code only: " : "no code: ") + reason
                                                            : "blocks " + join(shapes, " | ")));
        }
    }
}

} // namespace

int packInspectCommand(const PackInspectOptions &options) {
    const VerifiedPack pack(options.directory);
    pack.checkAllFiles();
    (options.json ? printJson : printTable)(pack);
    return 0;
}

} // namespace microcuda::cli
