// The types of the values that `launch` takes and prints, and that snapshots hold.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace microcuda::cli {

struct ElementType {
    std::string_view name;      // "f32"
    std::string_view numpyCode; // "f4"
    size_t size;
    std::optional<std::string> (*parse)(std::string_view text); // gives the value's bytes
    std::string (*format)(const char *bytes);                   // with enough digits to read the same value back
    long double (*value)(const char *bytes);                    // exact, also for 64-bit integers

    bool isFloat() const { return name.contains('f'); }
};

std::span<const ElementType> elementTypes();

// By our name for it, such as "f32". Null if there is none.
const ElementType *findElementType(std::string_view name);

} // namespace microcuda::cli
