// NumPy's .npy files, as the documentation of numpy.lib.format defines them.
#pragma once

#include "cli/element_type.h"
#include "support/files.h"

#include <vector>

namespace microcuda::cli {

struct Array {
    const ElementType *type = nullptr;
    std::vector<size_t> shape;
    std::string bytes; // little-endian, in C order

    size_t size() const { return bytes.size() / type->size; }
};

Array readNpy(const Path &path);
void writeNpy(const Path &path, const Array &array);

// For files too large to hold in memory: what precedes the elements, and how long that is in a given file.
std::string npyHeader(const Array &array);
size_t npyDataOffset(const Path &path);

} // namespace microcuda::cli
