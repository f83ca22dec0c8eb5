// One instruction as parsed, with its names resolved and its row of the form table chosen.
#pragma once

#include "ptx-frontend/program.h"
#include "ptx-frontend/syntax/constant.h"

#include <array>

namespace microcuda::ptx {

struct Match;
struct OperandRule;
struct SpecialRegister;

struct Register {
    uint32_t id = 0; // unique in its function; the elements of a vector register have consecutive ones
    Type type;
};

// A statement's operands are a flat list, and each remembers the punctuation that it stood in.
enum class Placement : uint8_t {
    Plain,
    AfterBar,    // the p of `d|p`
    OpensImage,  // the a of `[a, b, c]`
    WithinImage, // the others
};

struct Operand {
    enum class Kind : uint8_t {
        Register, // plus `constant`
        Constant,
        Special,
        Symbol,  // its address, plus `constant`
        Address, // `[...]` or `array[...]`: the sum of `symbol`, `reg` times `scale`, and `constant`
        Sink,
        Vector,  // `{...}`, or a vector register
        List,    // `(...)` in a call
        Name,    // a label, if anything
        Targets, // the label of a .branchtargets
    };

    Kind kind = Kind::Constant;
    Placement placement = Placement::Plain;
    bool isNegated = false;      // !p
    bool hasMinus = false;       // -a
    bool isArrayElement = false; // an Address written `array[...]`
    Location location;
    std::string_view name; // of its first identifier, if it has one
    std::string_view selector;
    std::optional<Register> reg;
    Constant constant;
    const Symbol *symbol = nullptr;
    const SpecialRegister *special = nullptr;
    uint32_t index = 0; // of a special register's component, a label's use or a list of targets
    uint32_t scale = 1;
    std::vector<Operand> elements;

    // A scalar counts as a vector of one.
    std::span<const Operand> asVector() const {
        return kind == Kind::Vector ? std::span(elements) : std::span(this, 1);
    }
};

constexpr size_t maxOperands = 12;

struct Statement {
    Location location;
    std::optional<Register> guard;
    bool isGuardNegated = false;
    std::vector<Operand> operands;

    const Match *match = nullptr;
    std::array<int16_t, maxOperands> operandOfRule{}; // -1 for one left out

    // By the name that the row gives it. Only find() accepts one that was left out.
    const Operand *find(std::string_view name) const;
    const Operand &operand(std::string_view name) const;
    const OperandRule &rule(std::string_view name) const;
};

// `call (results), callee, (arguments), prototype`, taken apart.
struct Call {
    std::span<const Operand> results;
    std::span<const Operand> arguments;
    const Operand *callee = nullptr;
    const Function *prototype = nullptr; // the callee itself, unless the call is indirect

    bool isIndirect() const { return callee->kind == Operand::Kind::Register; }
};

// Fails unless the operands agree with the prototype.
Call decodeCall(const Statement &statement);

} // namespace microcuda::ptx
