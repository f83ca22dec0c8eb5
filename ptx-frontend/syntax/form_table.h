// The form table, compiled from its notation, and the search for the row that an instruction fits.
#pragma once

#include "ptx-frontend/form.h"
#include "ptx-frontend/syntax/statement.h"

#include <llvm/ADT/StringMap.h>

namespace microcuda::ptx {

struct Choice {
    std::string_view text;
    uint8_t target = 0;
};

struct Slot {
    std::string_view name; // as the row writes it
    bool isOptional = false;
    std::vector<Choice> choices;
};

struct OperandRule {
    enum class Kind : uint8_t { Source, Destination, Immediate, Address, Symbol, Label };

    Kind kind = Kind::Source;
    Placement placement = Placement::Plain;
    bool isOptional = false;
    bool mayBeWider = false;
    bool allowsSelector = false;
    bool allowsMinus = false;
    bool isVector = false;
    std::string_view name;
    std::string_view typeText;
    std::string_view lengthText;

    // Worked out for each mnemonic from the two texts.
    Type type;
    uint64_t lengths = 1; // bit N allows N + 1 elements
};

struct Row {
    const Form *form = nullptr;
    std::string_view opcode;
    std::vector<Slot> slots;
    std::vector<OperandRule> operands;
    bool admitsAnyModifier = false;
    bool admitsAnyOperands = false;
};

Row compileRow(const Family &family, const Form &form);

// A row that a mnemonic fits, whatever the operands turn out to be.
struct Match {
    const Row *row = nullptr;
    std::string_view mnemonic;
    std::vector<std::string_view> modifiers;
    std::vector<std::string_view> filling; // of each slot
    std::vector<Type> types;
    std::vector<OperandRule> operands;
    StateSpace space = StateSpace::Generic;
    unsigned target = 0;

    std::string_view inSlot(std::string_view name) const;
};

// A module uses few distinct mnemonics, so each is matched against the table only once.
class MnemonicCache {
public:
    // Fails if no row fits.
    std::span<const Match> find(std::string_view mnemonic, const Location &location);

private:
    llvm::StringMap<std::vector<Match>> matches;
};

// Sets the statement's match to the first that its operands fit and `target` has. Fails with the cause of the
// nearest miss if there is none.
void chooseForm(Statement &statement, std::span<const Match> matches, unsigned target);

} // namespace microcuda::ptx
