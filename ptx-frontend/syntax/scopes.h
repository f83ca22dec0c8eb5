// The names in force at one point of a function's body. Lookup takes constant time however deep the scopes nest, and
// `%r<100000>` is one entry.
#pragma once

#include "ptx-frontend/syntax/statement.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringRef.h>

namespace microcuda::ptx {

constexpr uint32_t maxRegisters = 1 << 24; // that one function declares

// What a name stands for: a symbol, a list of branch targets, or else a register.
struct Meaning {
    const Symbol *symbol = nullptr;
    std::optional<uint32_t> targets;
    Register reg;
    uint8_t vectorLength = 1;
};

class Scopes {
public:
    explicit Scopes(const Function &function) : unit(*function.unit), isKernel(function.isKernel) {}

    void open() { starts.push_back(bindings.size()); }
    void close();
    size_t depth() const { return starts.size(); }
    unsigned target() const { return unit.target; }

    // The name must outlive its scope. With a count, it is the prefix of that many registers.
    void declare(std::string_view name, const Location &location, Meaning meaning, std::optional<uint32_t> count = {});
    // Looks in the module last.
    std::optional<Meaning> find(std::string_view name) const;

private:
    static constexpr size_t none = SIZE_MAX;

    struct Binding {
        std::string_view name;
        Meaning meaning;
        std::optional<uint32_t> count;
        size_t hidden; // the outer binding of the same name
    };
    using Index = llvm::DenseMap<llvm::StringRef, size_t>;

    // The innermost binding that covers `name`, and the name's place in it if it is a range.
    std::pair<size_t, uint32_t> locate(std::string_view name) const;

    const Unit &unit;
    bool isKernel;
    std::vector<Binding> bindings;
    std::vector<size_t> starts;
    Index names;
    Index prefixes;
};

} // namespace microcuda::ptx
