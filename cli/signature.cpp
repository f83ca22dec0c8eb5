// This reads what the demangler prints and what users type. It is no C++ parser: what it does not know stays unknown.
#include "cli/signature.h"

#include "support/error.h"
#include "support/text.h"

#include <algorithm>

namespace microcuda::cli {
namespace {

constexpr size_t pointerBytes = 8;

// Each type's spellings, without `int` after `short` or `long`.
constexpr std::pair<std::string_view, std::string_view> spellings[] = {
    {"i8", "char,signed char,int8_t"},
    {"u8", "unsigned char,uchar,uint8_t,bool"},
    {"i16", "short,signed short,int16_t"},
    {"u16", "unsigned short,ushort,uint16_t"},
    {"i32", "int,signed,signed int,int32_t"},
    {"u32", "unsigned,unsigned int,uint,uint32_t"},
    {"i64", "long,long long,signed long,signed long long,longlong,int64_t,ptrdiff_t,ssize_t,intptr_t"},
    {"u64", "unsigned long,unsigned long long,ulong,ulonglong,uint64_t,size_t,uintptr_t"},
    {"f16", "half,__half,_Float16"},
    {"bf16", "bfloat16,nv_bfloat16,__nv_bfloat16"},
    {"f32", "float"},
    {"f64", "double"},
};
constexpr std::string_view qualifiers[] = {"const", "volatile", "restrict", "__restrict", "__restrict__", "struct"};

const ElementType *scalarNamed(std::string_view name) {
    for (const auto &[ours, theirs] : spellings)
        if (name == ours || std::ranges::count(split(theirs, ','), name) != 0)
            return findElementType(ours);
    return nullptr;
}

std::string withoutQualifiers(std::string_view text) {
    std::vector<std::string> words;
    for (std::string_view word : split(text, ' ')) {
        if (word.starts_with("std::"))
            word.remove_prefix(5);
        const bool isImplied = word == "int" && !words.empty() && (words.back() == "short" || words.back() == "long");
        if (!word.empty() && !isImplied && std::ranges::count(qualifiers, word) == 0)
            words.emplace_back(word);
    }
    return join(words, " ");
}

size_t roundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

ParameterType parseStruct(std::string_view text) {
    ParameterType whole{.text = std::string(text)};
    for (const ParameterType &member : parseSignature(text.substr(1, text.size() - 2))) {
        if (member.fields.empty())
            fail(ErrorCode::InvalidValue, "--args: the size of '{}' in {} is unknown; spell out its members in braces",
                 member.text, text);
        const size_t start = roundUp(whole.size, member.alignment);
        for (Field field : member.fields) {
            field.at += start;
            whole.fields.push_back(field);
        }
        whole.size = start + member.size;
        whole.alignment = std::max(whole.alignment, member.alignment);
    }
    whole.size = roundUp(whole.size, whole.alignment);
    return whole;
}

ParameterType parseType(std::string_view text) {
    if (text.starts_with('{') && text.ends_with('}'))
        return parseStruct(text);
    ParameterType parameter{.text = std::string(text)};
    const size_t star = text.rfind('*');
    const bool isPointer = star != text.npos && text.find_first_of(">)]", star) == text.npos;
    std::string name = withoutQualifiers(isPointer ? text.substr(0, star) : text);

    size_t count = 1, lanes = 1;
    if (const size_t open = name.find('['); open != name.npos && name.ends_with(']')) {
        count = parseNumber<uint16_t>(name.substr(open + 1, name.size() - open - 2)).value_or(0);
        name = trimmed(std::string_view(name).substr(0, open));
    }
    const ElementType *type = scalarNamed(name);
    if (!type && !name.empty() && name.back() >= '1' && name.back() <= '4') { // float4 and its kind
        lanes = name.back() - '0';
        name.pop_back();
        type = scalarNamed(name);
    }

    if (isPointer) {
        parameter.size = parameter.alignment = pointerBytes;
    } else if (type) {
        parameter.size = type->size * lanes * count;
        parameter.alignment = std::min<size_t>(type->size * (lanes == 3 ? 1 : lanes), 16);
    }
    if (parameter.size != 0)
        parameter.fields = {{.type = type, .isPointer = isPointer, .size = parameter.size}};
    return parameter;
}

} // namespace

std::vector<ParameterType> parseSignature(std::string_view text) {
    std::vector<ParameterType> parameters;
    if (trimmed(text).empty())
        return parameters;
    int depth = 0;
    for (size_t at = 0, start = 0; at <= text.size(); ++at) {
        const char next = at < text.size() ? text[at] : ',';
        depth += std::string_view("<({[").contains(next) - std::string_view(">)}]").contains(next);
        if (next == ',' && (depth == 0 || at == text.size())) {
            parameters.push_back(parseType(trimmed(text.substr(start, at - start))));
            start = at + 1;
        }
    }
    return parameters;
}

} // namespace microcuda::cli
