// Element types and struct layouts from a parameter list such as "const float*, {double*, int}, size_t".
#pragma once

#include "cli/element_type.h"

#include <vector>

namespace microcuda::cli {

// A scalar, an array of scalars or a pointer, within one argument.
struct Field {
    const ElementType *type = nullptr; // for a pointer, of what it points to; null if unknown
    bool isPointer = false;
    size_t at = 0, size = 0;
};

struct ParameterType {
    std::string text;
    std::vector<Field> fields; // none if the type is unknown
    size_t size = 0, alignment = 1;
};

std::vector<ParameterType> parseSignature(std::string_view text);

} // namespace microcuda::cli
