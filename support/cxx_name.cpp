#include "support/cxx_name.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace microcuda {
namespace {

// Where the bracket that ends `text` was opened; the text's size if it ends otherwise.
size_t startOfLastGroup(std::string_view text, char open, char close) {
    int depth = 0;
    for (size_t at = text.ends_with(close) ? text.size() : 0; at-- > 0;) {
        depth += (text[at] == close) - (text[at] == open);
        if (depth == 0)
            return at;
    }
    return text.size();
}

} // namespace

CxxName::CxxName(const std::string &symbol) : symbol(symbol), name(symbol) {
    if (!symbol.starts_with("_Z")) // or a kernel named `f` would be read as the type float
        return;
    const std::unique_ptr<char, void (*)(void *)> text(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                       std::free);
    if (!text)
        return;
    std::string_view declaration = text.get();
    if (constexpr std::string_view result = "void "; declaration.starts_with(result)) // templates spell it out
        declaration.remove_prefix(result.size());
    const size_t open = startOfLastGroup(declaration, '(', ')');
    name = declaration.substr(0, open);
    if (open < declaration.size())
        parameters = declaration.substr(open + 1, declaration.size() - open - 2);
}

bool CxxName::answersTo(std::string_view wanted) const {
    const auto isNamed = [&](std::string_view full) {
        return full == wanted || full.ends_with("::" + std::string(wanted));
    };
    return wanted == symbol || isNamed(name) || isNamed(name.substr(0, startOfLastGroup(name, '<', '>')));
}

} // namespace microcuda
