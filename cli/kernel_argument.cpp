// Reads the text of a --param.
#include "cli/kernel_argument.h"

#include "support/error.h"
#include "support/text.h"

#include <algorithm>

namespace microcuda::cli {
namespace {

const ElementType &typeNamed(std::string_view name) {
    std::vector<std::string> names;
    for (const ElementType &type : elementTypes()) {
        if (type.name == name)
            return type;
        names.emplace_back(type.name);
    }
    fail(ErrorCode::InvalidValue, "'{}' is not a type; write TYPE:VALUE or TYPE[]:VALUES with one of {}", name,
         join(names, ", "));
}

Array parseValues(const ElementType &type, std::string_view text) {
    if (text.starts_with('@')) {
        Array array = readNpy(text.substr(1));
        if (array.type != &type)
            fail(ErrorCode::InvalidValue, "{} holds {}, not {}", text.substr(1), array.type->name, type.name);
        return array;
    }
    if (text.ends_with(','))
        text.remove_suffix(1);
    Array array{&type};
    for (const std::string_view value : split(text, ',')) {
        const std::optional<std::string> bytes = type.parse(trimmed(value));
        if (!bytes)
            fail(ErrorCode::InvalidValue, "'{}' is not a value of type {}", value, type.name);
        array.bytes += *bytes;
    }
    array.shape = {array.size()};
    return array;
}

void padWithZeros(Array &array, std::string_view lengthText) {
    const std::optional<uint32_t> length = parseNumber<uint32_t>(lengthText);
    if (!length)
        fail(ErrorCode::InvalidValue, "'{}' is not a length; give a whole number below 2^32", lengthText);
    if (*length < array.size())
        fail(ErrorCode::InvalidValue, "{} values do not fit in a length of {}", array.size(), *length);
    array.bytes.resize(*length * array.type->size);
    array.shape = {*length};
}

} // namespace

KernelArgument parseArgument(std::string_view text) {
    if (text.starts_with('@'))
        return {readNpy(text.substr(1)), true};

    const std::vector<std::string_view> parts = split(text, ':', 2);
    const ElementType &type = typeNamed(parts[0].substr(0, parts[0].find_first_of("[{")));
    const std::string_view suffix = parts[0].substr(type.name.size());
    KernelArgument argument{{&type}, suffix.starts_with('[') && suffix.ends_with(']')};
    if (!argument.isPointer && !suffix.empty() && suffix != "{}")
        fail(ErrorCode::InvalidValue, "'{}' cannot follow a type; write [], [LENGTH] or {{}}", suffix);

    if (parts.size() == 2)
        argument.values = parseValues(type, parts[1]);
    if (argument.isPointer && suffix != "[]")
        padWithZeros(argument.values, suffix.substr(1, suffix.size() - 2));
    else if (parts.size() == 1)
        fail(ErrorCode::InvalidValue, "it has no value; write {}:VALUE, or {}[LENGTH] for zeros", text, type.name);
    if (suffix.empty() && argument.values.size() != 1)
        fail(ErrorCode::InvalidValue, "a scalar takes one value; write {}[]: for an array", type.name);
    return argument;
}

} // namespace microcuda::cli
