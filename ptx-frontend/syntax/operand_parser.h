// The operands of an instruction (manual 6), with their names looked up.
#pragma once

#include "ptx-frontend/syntax/scopes.h"

namespace microcuda::ptx {

// Appends all up to the semicolon. In a call, parentheses enclose lists rather than constants.
void parseOperands(Lexer &lexer, const Scopes &scopes, bool isCall, std::vector<Operand> &operands);

// The operand that stands for the whole of a register or variable.
Operand operandFor(const Meaning &meaning);

} // namespace microcuda::ptx
