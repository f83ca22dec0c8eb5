// A file is a magic string, a version, the header's length, a Python dictionary as the header, and the elements.
#include "cli/npy.h"

#include "support/error.h"
#include "support/text.h"

#include <algorithm>
#include <cstring>

namespace microcuda::cli {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t lengthOffset = 8;

[[noreturn]] void refuse(const Path &path, std::string_view reason) {
    fail(ErrorCode::InvalidValue, "{} {}", path.native(), reason);
}

size_t dataOffsetIn(std::string_view start, const Path &path) {
    if (!start.starts_with(magic) || start.size() < lengthOffset + sizeof(uint32_t))
        refuse(path, "is not a .npy file; write it with numpy.save");
    const size_t lengthSize = start[magic.size()] == 1 ? 2 : 4;
    uint32_t length = 0;
    std::memcpy(&length, &start[lengthOffset], lengthSize);
    return lengthOffset + lengthSize + length;
}

// The text of `key`'s value, up to the first of the `ends`. Empty if there is none.
std::string_view valueOf(std::string_view header, std::string_view key, std::string_view ends) {
    const size_t at = header.find(fmt::format("'{}':", key));
    if (at == header.npos)
        return {};
    header.remove_prefix(at + key.size() + 3);
    return header.substr(0, header.find_first_of(ends));
}

// Fortran order stores the first index fastest.
std::string inCOrder(const Array &array) {
    std::string bytes(array.bytes.size(), 0);
    for (size_t to = 0; to < array.size(); ++to) {
        size_t from = 0;
        size_t rest = to;
        for (auto extent = array.shape.rbegin(); extent != array.shape.rend(); rest /= *extent++)
            from = from * *extent + rest % *extent;
        std::memcpy(&bytes[to * array.type->size], &array.bytes[from * array.type->size], array.type->size);
    }
    return bytes;
}

} // namespace

Array readNpy(const Path &path) {
    Array array{.bytes = readFile(path)};
    const size_t dataOffset = dataOffsetIn(array.bytes, path);
    std::string header = array.bytes.substr(0, dataOffset);
    array.bytes.erase(0, dataOffset);
    std::erase(header, ' ');

    const std::string_view description = valueOf(header, "descr", ",}"); // such as '<f4', with its quotes
    const std::string_view shape = valueOf(header, "shape", ")");
    if (description.size() < 4 || !shape.starts_with('('))
        refuse(path, "has a damaged header; write it again with numpy.save");
    const auto type =
        std::ranges::find(elementTypes(), description.substr(2, description.size() - 3), &ElementType::numpyCode);
    if (type == elementTypes().end())
        refuse(path, fmt::format("holds {}; convert it to an integer or float type with astype", description));
    array.type = &*type;

    size_t size = type->size;
    for (const std::string_view text : split(shape.substr(1), ',')) {
        if (text.empty())
            continue;
        const auto extent = parseNumber<size_t>(text);
        if (!extent || __builtin_mul_overflow(size, *extent, &size))
            refuse(path, "has a damaged shape; write it again with numpy.save");
        array.shape.push_back(*extent);
    }
    if (size != array.bytes.size())
        refuse(path, fmt::format("holds {} bytes of data where its shape needs {}", array.bytes.size(), size));

    if (description[1] == '>')
        for (size_t at = 0; at < size; at += type->size)
            std::reverse(&array.bytes[at], &array.bytes[at + type->size]);
    if (valueOf(header, "fortran_order", ",}") == "True")
        array.bytes = inCOrder(array);
    return array;
}

size_t npyDataOffset(const Path &path) {
    return dataOffsetIn(readFileStart(path, lengthOffset + sizeof(uint32_t)), path);
}

std::string npyHeader(const Array &array) {
    std::string shape;
    for (const size_t extent : array.shape)
        shape += fmt::format("{},", extent);
    std::string header =
        fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}", array.type->numpyCode, shape);
    // The elements start at a multiple of 64 bytes.
    header.append(63 - (lengthOffset + sizeof(uint16_t) + header.size()) % 64, ' ').push_back('\n');
    const char versionAndLength[] = {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
    return std::string(magic).append(versionAndLength, sizeof versionAndLength) + header;
}

void writeNpy(const Path &path, const Array &array) { replaceFile(path, npyHeader(array) + array.bytes); }

} // namespace microcuda::cli
