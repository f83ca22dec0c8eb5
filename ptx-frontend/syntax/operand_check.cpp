// Checks an instruction's operands against the rules of a row (manual 6.1 and 9.4), and a call's against its callee.
#include "ptx-frontend/emitter.h"
#include "ptx-frontend/lowering/special_registers.h"
#include "ptx-frontend/syntax/form_table.h"

#include <algorithm>

namespace microcuda::ptx {
namespace {

using Kind = Operand::Kind;

bool isInteger(Type type) { return !type.isFloat() && !type.isPredicate(); }

// Bit types suit all others of their size, and integers suit each other. ptxas is laxer with the elements of a
// vector, and the narrow float formats have no registers of their own.
bool registerSuits(Type held, Type wanted, bool mayBeWider, bool isElement) {
    if (held.isPredicate() || wanted.isPredicate())
        return held == wanted;
    const bool eitherIsBits = held.kind == Type::Kind::Bits || wanted.kind == Type::Kind::Bits;
    if (held.bits == wanted.bits)
        return eitherIsBits || isElement || held.isFloat() == wanted.isFloat() ||
               (wanted.isFloat() && !wanted.isNativeFloat());
    if (held.bits < std::max<unsigned>(wanted.bits, 8) || !mayBeWider)
        return false;
    return eitherIsBits || (isInteger(held) && isInteger(wanted));
}

bool constantSuits(Constant constant, Type wanted, bool isElement) {
    if (!constant.isFloat())
        return !wanted.isNativeFloat() || isElement;
    const unsigned ownBits = constant.kind == Constant::Kind::Single ? 32 : 64;
    if (wanted.kind == Type::Kind::Bits)
        return wanted.bits == ownBits || (isElement && wanted.bits >= 32);
    return wanted.isNativeFloat() || wanted == tf32;
}

bool isImage(const Operand &operand) {
    const Variable *variable = operand.symbol ? operand.symbol->asVariable() : nullptr;
    return variable && variable->opaque != Variable::Opaque::None;
}

bool scalarSuits(const Operand &operand, const OperandRule &rule, bool isElement) {
    const bool isDestination = rule.kind == OperandRule::Kind::Destination;
    if (operand.isNegated && (isDestination || !rule.type.isPredicate()))
        return false;
    if ((operand.hasMinus && !rule.allowsMinus) || (!operand.selector.empty() && !rule.allowsSelector))
        return false;
    switch (operand.kind) {
    case Kind::Register:
        if (operand.constant.bits != 0 && (isDestination || !isInteger(rule.type)))
            return false;
        return registerSuits(operand.reg->type, rule.type, rule.mayBeWider, isElement);
    case Kind::Sink:
        return isDestination;
    case Kind::Constant:
        return !isDestination && constantSuits(operand.constant, rule.type, isElement);
    case Kind::Special: // early PTX read them as 16 bits
        return !isDestination && isInteger(rule.type) && rule.type.bits <= operand.special->type.bits;
    case Kind::Symbol:
        if (const Variable *variable = operand.symbol->asVariable();
            variable && variable->space == StateSpace::Register)
            return true; // a module's register, in a function that is refused for it
        // An image stands for its handle, and an element of a vector for its address.
        return !isDestination && isInteger(rule.type) && (isImage(operand) ? rule.type.bits == 64 : isElement);
    default:
        return false;
    }
}

bool addressSuits(const Operand &operand, const Match &match) {
    if (operand.reg && !isInteger(operand.reg->type))
        return false;
    const Variable *variable = operand.symbol ? operand.symbol->asVariable() : nullptr;
    if (!variable)
        return !operand.symbol;
    if (match.space == StateSpace::Generic)
        return isImage(operand) ||
               (variable->space != StateSpace::Constant && variable->space != StateSpace::Parameter);
    if (variable->isKernelParameter && match.row->opcode == "st")
        return false;
    return std::ranges::count(match.modifiers, variable->space, spaceNamed) != 0;
}

bool suits(const Operand &operand, const OperandRule &rule, const Match &match) {
    if (operand.placement != rule.placement)
        return false;
    switch (rule.kind) {
    case OperandRule::Kind::Address:
        return operand.kind == Kind::Address && addressSuits(operand, match);
    case OperandRule::Kind::Symbol:
        return operand.kind == Kind::Symbol || operand.isArrayElement;
    case OperandRule::Kind::Label:
        return operand.kind == Kind::Targets || operand.kind == Kind::Name;
    case OperandRule::Kind::Immediate:
        return operand.kind == Kind::Constant && scalarSuits(operand, rule, false);
    default:
        const std::span<const Operand> elements = operand.asVector();
        const bool areElements = elements.size() > 1 || rule.placement == Placement::WithinImage;
        return elements.size() <= 64 && (rule.lengths >> (elements.size() - 1) & 1) != 0 &&
               std::ranges::all_of(elements,
                                   [&](const Operand &element) { return scalarSuits(element, rule, areElements); });
    }
}

std::string describe(const OperandRule &rule, const Match &match) {
    switch (rule.kind) {
    case OperandRule::Kind::Address:
        return fmt::format("an address in the {} space", nameOf(match.space));
    case OperandRule::Kind::Symbol:
        return "a variable or a function";
    case OperandRule::Kind::Label:
        return "a label";
    case OperandRule::Kind::Immediate:
        return fmt::format("a .{} constant", nameOf(rule.type));
    default:
        if (rule.placement == Placement::OpensImage)
            return "a texture or surface, in brackets with its coordinates";
        const char *noun = rule.kind == OperandRule::Kind::Destination ? "register" : "value";
        if (rule.lengths == 1)
            return fmt::format("a .{} {}", nameOf(rule.type), noun);
        const std::string length =
            std::has_single_bit(rule.lengths) ? fmt::format("{} ", std::bit_width(rule.lengths)) : "";
        return fmt::format("a vector of {}.{} {}s", length, nameOf(rule.type), noun);
    }
}

// How far a row got before it failed. The row that got furthest gives the error.
struct Miss {
    size_t operand = 0;
    const OperandRule *rule = nullptr; // null if the operand is one too many
    const Match *match = nullptr;
};

// Pairs the rules from `rule` on with the operands from `next` on, trying optional ones both ways.
bool bind(Statement &statement, size_t rule, size_t next, Miss &nearest) {
    const Match &match = *statement.match;
    const OperandRule *wanted = rule < match.operands.size() ? &match.operands[rule] : nullptr;
    const bool hasNext = next < statement.operands.size();
    if (!wanted && !hasNext)
        return true;
    if (wanted && hasNext && suits(statement.operands[next], *wanted, match)) {
        statement.operandOfRule[rule] = static_cast<int16_t>(next);
        if (bind(statement, rule + 1, next + 1, nearest))
            return true;
    } else if (!wanted || !wanted->isOptional || (hasNext && wanted->placement == statement.operands[next].placement)) {
        if (!nearest.match || next > nearest.operand || (next == nearest.operand && !nearest.rule))
            nearest = {next, wanted, &match};
    }
    if (!wanted || !wanted->isOptional)
        return false;
    statement.operandOfRule[rule] = -1;
    return bind(statement, rule + 1, next, nearest);
}

void requireDeclared(const Operand &operand) {
    if (operand.kind == Kind::Name)
        failAt(operand.location, "'{}' is not declared", operand.name);
    std::ranges::for_each(operand.elements, requireDeclared);
}

[[noreturn]] void explain(const Statement &statement, const Miss &miss) {
    const std::string_view mnemonic = miss.match->mnemonic;
    if (miss.operand == statement.operands.size())
        failAt(statement.location, "'{}' lacks operand {}, {}", mnemonic, miss.operand + 1,
               describe(*miss.rule, *miss.match));
    const Operand &operand = statement.operands[miss.operand];
    if (!miss.rule)
        failAt(operand.location, "'{}' has too many operands", mnemonic);
    requireDeclared(operand);
    const std::string found =
        operand.kind == Kind::Register ? fmt::format(", and '{}' is .{}", operand.name, nameOf(operand.reg->type)) : "";
    failAt(operand.location, "operand {} of '{}' must be {}{}", miss.operand + 1, mnemonic,
           describe(*miss.rule, *miss.match), found);
}

// A table of function pointers stands for the signature of its first entry.
const Function *prototypeNamedBy(const Operand &operand) {
    const Variable *table = operand.kind == Kind::Symbol ? operand.symbol->asVariable() : nullptr;
    if (table && !table->initialAddresses.empty())
        return table->initialAddresses.front().symbol->asFunction();
    return operand.kind == Kind::Symbol ? operand.symbol->asFunction() : nullptr;
}

bool passes(const Operand &operand, const Variable &formal, bool isResult) {
    if (operand.kind == Kind::Symbol) {
        const Variable *variable = operand.symbol->asVariable();
        return variable && variable->space == StateSpace::Parameter && !variable->isKernelParameter &&
               operand.constant.bits == 0 && (variable->bits() == formal.bits() || formal.isUnsized());
    }
    if (operand.kind == Kind::Constant || operand.kind == Kind::Sink)
        return isResult == (operand.kind == Kind::Sink) && formal.size != 0 && formal.size <= 8 &&
               (!operand.constant.isFloat() || formal.size >= 4);

    uint64_t bits = 0;
    for (const Operand &element : operand.asVector()) {
        if (element.kind != Kind::Register || element.isNegated || element.hasMinus || element.constant.bits != 0)
            return false;
        bits += element.reg->type.bits;
    }
    return formal.size <= 16 && bits == formal.bits();
}

void checkPassing(const Statement &statement, const Function &callee, std::span<const Operand> operands,
                  bool areResults) {
    const std::vector<Variable> &formals = areResults ? callee.results : callee.parameters;
    const std::string_view noun = areResults ? "result" : "argument";
    const bool omitsVariadic = operands.size() + 1 == formals.size() && formals.back().isUnsized() && !areResults;
    if (operands.size() != formals.size() && !omitsVariadic)
        failAt(statement.location, "this call has {} {}s, and '{}' has {}", operands.size(), noun, callee.name,
               formals.size());
    for (size_t index = 0; index < operands.size(); ++index)
        if (!passes(operands[index], formals[index], areResults))
            failAt(operands[index].location, "{} {} of '{}' must be a register or .param variable of {} bytes", noun,
                   index + 1, callee.name, formals[index].size);
}

} // namespace

void chooseForm(Statement &statement, std::span<const Match> matches, unsigned target) {
    Miss nearest;
    const char *brokenRule = nullptr;
    unsigned neededTarget = UINT_MAX;
    for (const Match &match : matches) {
        statement.match = &match;
        if (!match.row->admitsAnyOperands && !bind(statement, 0, 0, nearest))
            continue;
        if (match.target > target) {
            neededTarget = std::min(neededTarget, match.target);
            continue;
        }
        const char *cause = match.row->form->check ? match.row->form->check(Instruction(statement)) : nullptr;
        if (!cause)
            return;
        brokenRule = brokenRule ? brokenRule : cause;
    }

    const std::string_view mnemonic = matches.front().mnemonic;
    // A catch-all row for newer targets says nothing about a mnemonic that this target has too.
    const bool isCatchAll = std::ranges::any_of(matches, [&](const Match &match) {
        return match.target == neededTarget && match.row->admitsAnyModifier && match.row->admitsAnyOperands;
    });
    const bool missedOwnRow = nearest.match && nearest.match->target <= target;
    if (neededTarget != UINT_MAX && !(isCatchAll && (brokenRule || missedOwnRow)))
        failAt(statement.location, "'{}' needs sm_{}, and this module is for sm_{}", mnemonic, neededTarget, target);
    if (brokenRule)
        failAt(statement.location, "'{}': {}", mnemonic, brokenRule);
    explain(statement, nearest);
}

Call decodeCall(const Statement &statement) {
    std::span<const Operand> rest = statement.operands;
    std::ranges::for_each(rest, requireDeclared);
    const auto take = [&](bool isList) -> const Operand * {
        if (rest.empty() || (rest.front().kind == Kind::List) != isList)
            return nullptr;
        return std::exchange(rest, rest.subspan(1)).data();
    };

    Call call;
    if (const Operand *results = take(true))
        call.results = results->elements;
    call.callee = take(false);
    if (const Operand *arguments = take(true))
        call.arguments = arguments->elements;
    if (!call.callee)
        failAt(statement.location, "this call names no function");

    if (!call.isIndirect())
        call.prototype = call.callee->kind == Kind::Symbol ? call.callee->symbol->asFunction() : nullptr;
    else if (const Operand *prototype = take(false); prototype && isInteger(call.callee->reg->type))
        call.prototype = prototypeNamedBy(*prototype);
    if (!call.prototype || call.prototype->isKernel || (!call.isIndirect() && !call.prototype->unit))
        failAt(call.callee->location, "a call needs a .func, or an integer register and then a prototype or targets");
    if (!rest.empty())
        failAt(rest.front().location, "this call has too many operands");

    checkPassing(statement, *call.prototype, call.results, true);
    checkPassing(statement, *call.prototype, call.arguments, false);
    return call;
}

} // namespace microcuda::ptx
