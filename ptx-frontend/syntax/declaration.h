// Declarations of variables and parameters, and their initialisers (manual 5.3, 5.4 and 11.2).
#pragma once

#include "ptx-frontend/program.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace microcuda::ptx {

using SymbolLookup = llvm::function_ref<const Symbol *(std::string_view name)>;

// Enters a variable, or the `count` of `name<count>`, into the current scope. Gives the place where its initialiser
// belongs, or null if that is to be dropped.
using Declare = llvm::function_ref<Variable *(Variable variable, std::optional<uint64_t> count)>;

// Whether the lexer is at the state space that starts a declaration.
bool atDeclaration(const Lexer &lexer);

// `.space ... name, name[8] = {...};`
void parseDeclaration(Lexer &lexer, Linkage linkage, SymbolLookup lookup, Declare declare);

// The variables that `name<count>` stands for, outside the register space.
std::vector<Variable> expandRange(Lexer &lexer, const Variable &variable, uint64_t count);

// `(results) name (parameters) .noreturn ...`, as it follows .entry, .func or .callprototype.
Function parseFunctionHeading(Lexer &lexer, bool isKernel);

// The strings of a .pragma, which are hints.
void skipPragma(Lexer &lexer);

// The operands of .loc (manual 11.5.4).
struct Loc {
    using Position = std::array<uint32_t, 3>; // the file's index, the line and the column

    Position position;
    std::optional<Position> inlinedAt;
};
Loc parseLoc(Lexer &lexer);

} // namespace microcuda::ptx
