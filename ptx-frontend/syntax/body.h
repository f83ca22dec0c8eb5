// The body of a function: scopes, declarations, labels and instructions.
#pragma once

#include "ptx-frontend/syntax/form_table.h"

namespace microcuda::ptx {

struct Body {
    std::vector<Statement> statements;
    // The function's own results and parameters, as the body would name them.
    std::vector<Operand> results;
    std::vector<Operand> parameters;
    // For each use of a label, the index of the statement that it precedes.
    std::vector<uint32_t> labelUses;
    std::vector<std::vector<uint32_t>> targetLists; // of label uses

    // What operands point to, beside the program's own symbols.
    std::deque<Variable> variables;
    std::deque<Function> prototypes;
};

// Checks the body at the lexer and records in `function` what it declares and uses, keeping no statement.
void checkBody(Lexer &lexer, Unit &unit, Function &function, MnemonicCache &mnemonics);

// Reads a checked body again. The statements point into `mnemonics`.
Body parseBody(const Function &function, MnemonicCache &mnemonics);

} // namespace microcuda::ptx
