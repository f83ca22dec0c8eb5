// The description is CBOR with named fields. A reader skips fields that it does not know and gives missing ones
// their defaults, so the structures can grow. The names below are part of the format: never change one.
#include "pack/code_object.h"

#include "pack/bytes.h"
#include "pack/compression.h"

#include <nlohmann/json.hpp>

// Initial values can be megabytes long: store them as one byte string, not as an array of numbers.
template <>
struct nlohmann::adl_serializer<std::vector<uint8_t>> {
    static void to_json(json &value, const std::vector<uint8_t> &bytes) { value = json::binary(bytes); }
    static void from_json(const json &value, std::vector<uint8_t> &bytes) { bytes = value.get_binary(); }
};

namespace microcuda {

#define STORED_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT
STORED_FIELDS(Parameter, name, type, offset, size)
STORED_FIELDS(KernelDescription, name, parameters, parameterBytes, staticSharedBytes, declaredLocalBytes, maxThreads,
              requiredBlock, maxRegisters, unsupported)
STORED_FIELDS(VariableDescription, name, space, offset, size, initialBytes)
STORED_FIELDS(DataRelocation, offset, target, size, shift)
STORED_FIELDS(ModuleDescription, ptxVersion, architecture, dataBytes, dataAlignment, kernels, variables, relocations)
STORED_FIELDS(BlockClass, kind, shape)
STORED_FIELDS(KernelVariant, kernel, symbol, blocks, entry, stateBytesPerWarp, localBytesPerThread, needsStack)
STORED_FIELDS(CodeObject, module, variants)

namespace {

struct Header {
    std::array<char, 8> magic = {'M', 'C', 'C', 'O', 'D', 'E', '1', '\n'};
    uint64_t descriptionBytes = 0;
};

// The driver writes and divides by these numbers without looking again.
bool isConsistent(const CodeObject &object) {
    const auto fits = [&](const auto &item) {
        return item.offset <= object.module.dataBytes && item.size <= object.module.dataBytes - item.offset;
    };
    const auto isSoundVariable = [&](const VariableDescription &variable) {
        return fits(variable) && variable.initialBytes.size() <= variable.size;
    };
    const auto isSoundRelocation = [&](const DataRelocation &relocation) {
        return fits(relocation) && relocation.size <= sizeof(uint64_t) && relocation.shift < 64;
    };
    const auto isSoundKernel = [](const KernelDescription &kernel) {
        return std::ranges::all_of(kernel.parameters, [&](const Parameter &parameter) {
            return uint64_t{parameter.offset} + parameter.size <= kernel.parameterBytes;
        });
    };
    const auto isSoundVariant = [](const KernelVariant &variant) {
        return variant.blocks.shape[0] > 0 && variant.blocks.kind <= BlockClass::Kind::Line;
    };
    return std::ranges::all_of(object.module.variables, isSoundVariable) &&
           std::ranges::all_of(object.module.relocations, isSoundRelocation) &&
           std::ranges::all_of(object.module.kernels, isSoundKernel) &&
           std::ranges::all_of(object.variants, isSoundVariant);
}

} // namespace

std::string encodeCodeObject(const CodeObject &object, int compressionLevel) {
    std::string description;
    nlohmann::json::to_cbor(object, description);
    std::string bytes(bytesOf(Header{.descriptionBytes = description.size()}));
    return compressZstd(bytes.append(description).append(object.sharedObject), compressionLevel);
}

CodeObject decodeCodeObject(std::string_view file) {
    std::string bytes = decompressZstd(file);
    const auto header = readAt<Header>(bytes);
    if (header.magic != Header().magic)
        fail(ErrorCode::InvalidImage, "it is not a code object");
    CodeObject object;
    try {
        nlohmann::json::from_cbor(slice(bytes, sizeof header, header.descriptionBytes)).get_to(object);
    } catch (const nlohmann::json::exception &problem) {
        fail(ErrorCode::InvalidImage, "its description is damaged: {}", problem.what());
    }
    if (!isConsistent(object))
        fail(ErrorCode::InvalidImage, "its description contradicts itself");
    object.sharedObject = std::move(bytes.erase(0, sizeof header + header.descriptionBytes));
    return object;
}

} // namespace microcuda
