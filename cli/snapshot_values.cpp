#include "cli/snapshot_values.h"

#include "cli/npy.h"
#include "cli/signature.h"
#include "cli/snapshot_format.h"
#include "libcuda/snapshot/staging.h"
#include "support/cxx_name.h"
#include "support/error.h"
#include "support/text.h"

#include <fcntl.h>

#include <algorithm>

namespace microcuda::cli {
namespace {

// Types that the user gave must fit. Those of the symbol are dropped where they do not.
std::vector<ParameterType> typesOf(const RawLaunch &raw, const std::string &given) {
    const CxxName kernel(raw.launch.kernel);
    std::vector<ParameterType> types = parseSignature(given.empty() ? kernel.parameters : given);
    if (types.size() != raw.arguments.size()) {
        if (!given.empty())
            fail(ErrorCode::InvalidValue, "--args names {}, but {} has {}", counted(types.size(), "type"), kernel.name,
                 counted(raw.arguments.size(), "parameter"));
        types.assign(raw.arguments.size(), {});
    }
    for (size_t index = 0; index < types.size(); ++index) {
        const size_t size = raw.arguments[index].bytes.size();
        if (types[index].fields.empty() || types[index].size == size)
            continue;
        if (!given.empty())
            fail(ErrorCode::InvalidValue, "--args: '{}' has {}, but argument {} of {} has {}", types[index].text,
                 counted(types[index].size, "byte"), index, kernel.name, size);
        types[index] = {};
    }
    return types;
}

// The array that a file is labelled as: of the values' type if they agree on one that fills it, or else of bytes.
Array labelOf(const std::vector<SavedValue> &values, const std::string &file) {
    const SavedValue &first = *std::ranges::find(values, file, &SavedValue::file);
    const ElementType *type = findElementType(first.type);
    if (!type || first.fileBytes % type->size != 0 || std::ranges::any_of(values, [&](const SavedValue &value) {
            return value.file == file && (value.type != first.type || value.offset % type->size != 0);
        }))
        type = findElementType("u8");
    return {type, {first.fileBytes / type->size}};
}

// Adds an argument's values, and saves its own bytes with the addresses blanked.
void describeArgument(const Path &folder, size_t index, const RawLaunch::Argument &argument, const ParameterType &type,
                      std::vector<SavedValue> &values) {
    std::string bytes(argument.bytes.begin(), argument.bytes.end());
    std::vector<Field> fields = type.fields;
    if (fields.empty() && (argument.pointers.empty() || bytes.size() > sizeof(void *)))
        fields.push_back({.size = bytes.size()});
    // An address is a pointer whatever it was declared as, for its value would differ from run to run.
    for (const RawLaunch::Pointer &pointer : argument.pointers) {
        const auto field = std::ranges::find_if(
            fields, [&](const Field &field) { return field.at == pointer.at && field.size == sizeof(void *); });
        const Field found{.isPointer = true, .at = pointer.at, .size = sizeof(void *)};
        if (field == fields.end())
            fields.push_back(found);
        else if (!field->isPointer)
            *field = found;
    }

    const std::string file = fmt::format("argument-{}.npy", index);
    for (const Field &field : fields) {
        SavedValue &value = values.emplace_back(index, field.at, SavedValue::scalar,
                                                std::string(field.type ? field.type->name : untyped));
        const auto pointer = std::ranges::find(argument.pointers, field.at, &RawLaunch::Pointer::at);
        if (!field.isPointer) {
            value.file = file;
            value.fileBytes = bytes.size();
            value.begin = value.offset = field.at;
            value.end = field.at + field.size;
            continue;
        }
        if (pointer != argument.pointers.end()) {
            value.kind = SavedValue::pointer;
            value.file = snapshot::allocationFile(pointer->allocation);
            value.fileBytes = value.end = pointer->size;
            value.offset = pointer->offset;
        } else {
            const bool isNull = bytes.find_first_not_of('\0', field.at) >= field.at + field.size;
            value.kind = isNull ? SavedValue::null : SavedValue::foreign;
        }
        bytes.replace(field.at, field.size, field.size, '\0');
    }
    if (std::ranges::count(values, file, &SavedValue::file) != 0) {
        Array array = labelOf(values, file);
        array.bytes = bytes;
        writeNpy(folder / file, array);
    }
}

// Pointers into one allocation divide it: each takes what lies before the next, and the lowest also the start.
void divideAllocations(std::vector<SavedValue> &values) {
    for (SavedValue &value : values) {
        for (const SavedValue &other : values) {
            if (value.kind != SavedValue::pointer || other.file != value.file)
                continue;
            if (other.offset < value.offset)
                value.begin = value.offset;
            else if (other.offset > value.offset)
                value.end = std::min(value.end, other.offset);
        }
    }
}

} // namespace

void finishLaunch(const Path &folder, const std::string &givenTypes) {
    RawLaunch raw = readRawLaunch(folder);
    std::vector<SavedValue> &values = raw.launch.values;
    const std::vector<ParameterType> types = typesOf(raw, givenTypes);
    for (size_t index = 0; index < types.size(); ++index)
        describeArgument(folder, index, raw.arguments[index], types[index], values);
    divideAllocations(values);

    for (const SavedValue &value : values) {
        if (value.kind != SavedValue::pointer)
            continue;
        const Path path = folder / value.file;
        const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
        if (!file)
            failSystemCall("write", path);
        file.write(npyHeader(labelOf(values, value.file)), path); // one dimension always takes snapshot::headerBytes
    }
    writeLaunch(folder, raw.launch);
    std::filesystem::remove(folder / snapshot::rawFile);
}

} // namespace microcuda::cli
