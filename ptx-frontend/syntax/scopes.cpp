#include "ptx-frontend/syntax/scopes.h"

#include <llvm/ADT/StringExtras.h>

#include <charconv>

namespace microcuda::ptx {

void Scopes::close() {
    for (; bindings.size() > starts.back(); bindings.pop_back()) {
        const Binding &binding = bindings.back();
        Index &index = binding.count ? prefixes : names;
        if (binding.hidden == none)
            index.erase(binding.name);
        else
            index[binding.name] = binding.hidden;
    }
    starts.pop_back();
}

void Scopes::declare(std::string_view name, const Location &location, Meaning meaning, std::optional<uint32_t> count) {
    Index &index = count ? prefixes : names;
    const size_t hidden = index.lookup_or(name, none);
    const size_t rival = count ? hidden : locate(name).first;
    if (rival != none && rival >= starts.back())
        failAt(location, "'{}' is already declared in this scope", name);
    index[name] = bindings.size();
    bindings.push_back({name, meaning, count, hidden});
}

std::pair<size_t, uint32_t> Scopes::locate(std::string_view name) const {
    const size_t exact = names.lookup_or(name, none);
    size_t prefixLength = name.size();
    while (prefixLength > 0 && llvm::isDigit(name[prefixLength - 1]))
        --prefixLength;
    uint32_t number = 0;
    if (std::from_chars(name.data() + prefixLength, name.data() + name.size(), number).ec != std::errc())
        return {exact, 0};

    size_t range = prefixes.lookup_or(name.substr(0, prefixLength), none);
    while (range != none && number >= bindings[range].count)
        range = bindings[range].hidden;
    if (range == none || (exact != none && exact > range))
        return {exact, 0};
    return {range, number};
}

std::optional<Meaning> Scopes::find(std::string_view name) const {
    if (const auto [binding, number] = locate(name); binding != none) {
        Meaning meaning = bindings[binding].meaning;
        meaning.reg.id += number * meaning.vectorLength;
        return meaning;
    }
    const auto found = unit.symbols.find(name);
    if (found == unit.symbols.end())
        return std::nullopt;
    // Before PTX 3.0 a module could declare registers. They are numbered after a kernel's own.
    const Variable *variable = found->second->asVariable();
    if (isKernel && variable && variable->space == StateSpace::Register)
        return Meaning{.reg = {static_cast<uint32_t>(maxRegisters + variable->offset), variable->type},
                       .vectorLength = variable->vectorLength};
    return Meaning{.symbol = found->second};
}

} // namespace microcuda::ptx
