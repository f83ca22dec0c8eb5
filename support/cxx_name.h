// What a kernel's mangled symbol says about its declaration.
#pragma once

#include <string>
#include <string_view>

namespace microcuda {

struct CxxName {
    explicit CxxName(const std::string &symbol);

    // Whether `wanted` is the symbol, or the name with or without its namespaces and template arguments.
    bool answersTo(std::string_view wanted) const;

    std::string symbol;
    std::string name;       // "blas::scale<float>"; the symbol, if that is not mangled
    std::string parameters; // "float*, int"; empty if the symbol does not tell
};

} // namespace microcuda
