// Literals and constant expressions (manual 4.5).
#pragma once

#include "ptx-frontend/syntax/lexer.h"
#include "ptx-frontend/type.h"

namespace microcuda::ptx {

struct Constant {
    enum class Kind : uint8_t { Signed, Unsigned, Single, Double };

    Kind kind = Kind::Signed;
    uint64_t bits = 0;

    bool isFloat() const { return kind >= Kind::Single; }
    // The bits that it has as `type`: a double is rounded to the type's width, and an integer is left to be cut.
    uint64_t bitsAs(Type type) const;
};

Constant parseConstant(Lexer &lexer);
uint64_t parseInteger(Lexer &lexer);
// A lone literal, for places where an operator would be ambiguous, as in `%r<8>`.
uint64_t parseIntegerLiteral(Lexer &lexer);
// The `+ 8` or `- 8` that may follow a name; 0 if there is none.
uint64_t parseOffset(Lexer &lexer);

} // namespace microcuda::ptx
