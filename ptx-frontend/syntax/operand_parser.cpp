#include "ptx-frontend/syntax/operand_parser.h"

#include "ptx-frontend/lowering/special_registers.h"

namespace microcuda::ptx {
namespace {

using Kind = Operand::Kind;

// The element that `.x` or `.r` and their kin select.
std::optional<uint32_t> componentNamed(std::string_view selector) {
    const size_t found = selector.size() == 1 ? std::string_view("xyzwrgba").find(selector) : std::string_view::npos;
    return found == std::string_view::npos ? std::nullopt : std::optional<uint32_t>(found % 4);
}

class OperandParser {
public:
    OperandParser(Lexer &lexer, const Scopes &scopes) : lexer(lexer), scopes(scopes) {}

    void parseInto(std::vector<Operand> &operands, bool isCall) {
        if (isCall && lexer.at("(")) {
            operands.push_back(parseGroup(Kind::List, ")"));
        } else if (lexer.at("[")) {
            parseBrackets(operands);
        } else {
            operands.push_back(parseValue());
            if (lexer.accept("|"))
                operands.emplace_back(parseScalar()).placement = Placement::AfterBar;
        }
    }

private:
    Operand parseValue() {
        if (!lexer.at("{"))
            return parseScalar();
        Operand vector = parseGroup(Kind::Vector, "}");
        // Triton writes `{ %r1 }` for a scalar.
        return vector.elements.size() == 1 ? std::move(vector.elements.front()) : std::move(vector);
    }

    Operand parseGroup(Kind kind, std::string_view closer) {
        Operand group{.kind = kind, .location = lexer.take().location};
        for (bool more = kind == Kind::Vector || !lexer.at(closer); more; more = lexer.accept(","))
            group.elements.push_back(kind == Kind::List ? parseValue() : parseScalar());
        lexer.expect(closer);
        return group;
    }

    // `[address]`, or an image and its coordinates.
    void parseBrackets(std::vector<Operand> &operands) {
        lexer.take();
        Operand &first = operands.emplace_back(parseScalar());
        if (lexer.at(",")) {
            first.placement = Placement::OpensImage;
            while (lexer.accept(","))
                operands.emplace_back(parseValue()).placement = Placement::WithinImage;
        } else {
            requireAddress(first);
            first.kind = Kind::Address;
        }
        lexer.expect("]");
        if (lexer.at(".unified"))
            failAt(lexer.location(), "'.unified' needs sm_90");
    }

    static void requireAddress(const Operand &operand) {
        if (operand.kind == Kind::Name)
            failAt(operand.location, "'{}' is not declared", operand.name);
        const bool hasBase = operand.reg || operand.symbol || operand.kind == Kind::Constant;
        if (!hasBase || operand.constant.isFloat() || operand.isNegated || operand.hasMinus ||
            !operand.selector.empty())
            failAt(operand.location, "an address is a register, a variable or an integer, with an optional offset");
    }

    static bool atName(const Lexer &lexer) { return lexer.at(Token::Kind::Word) && !lexer.at("WARP_SZ"); }

    Operand parseScalar(bool mayIndex = true) {
        if (atName(lexer))
            return parseNamed(mayIndex);
        const Location location = lexer.location();
        if (lexer.at("!") || lexer.at("-")) {
            Lexer ahead = lexer;
            const bool isNegated = ahead.take().text == "!";
            if (atName(ahead)) {
                lexer = ahead;
                Operand operand = parseNamed(mayIndex);
                (isNegated ? operand.isNegated : operand.hasMinus) = true;
                if (operand.kind != Kind::Register && operand.kind != Kind::Name)
                    failAt(location, "only a register or a constant can be negated");
                return operand;
            }
        }
        if (lexer.at(Token::Kind::End) || lexer.at(";") || lexer.at(",") || lexer.at(Token::Kind::Directive))
            lexer.failExpecting("an operand");
        return {.kind = Kind::Constant, .location = location, .constant = parseConstant(lexer)};
    }

    Operand parseNamed(bool mayIndex) {
        const Token token = lexer.take();
        const auto [name, selector] = llvm::StringRef(token.text).split('.');
        Operand operand = lookUp(name, token.location);
        operand.location = token.location;
        operand.name = name;
        operand.selector = selector;

        const std::optional<uint32_t> component = componentNamed(selector);
        if (operand.kind == Kind::Vector && component && *component < operand.elements.size()) {
            Operand element = std::move(operand.elements[*component]);
            element.location = token.location;
            element.name = token.text;
            operand = std::move(element);
        }
        if (!operand.selector.empty() && operand.kind != Kind::Register && operand.kind != Kind::Name)
            failAt(token.location, "'{}' has no element '.{}'", operand.name, operand.selector);
        if (operand.kind == Kind::Symbol && mayIndex && lexer.at("["))
            parseSubscripts(operand);
        if (operand.reg || operand.symbol)
            operand.constant.bits += parseOffset(lexer);
        return operand;
    }

    Operand lookUp(std::string_view name, const Location &location) const {
        if (const std::optional<Meaning> meaning = scopes.find(name))
            return operandFor(*meaning);
        if (name == "_")
            return {.kind = Kind::Sink};
        const auto [special, index] = specialRegisterNamed(name);
        if (!special)
            return {.kind = Kind::Name};
        if (special->target > scopes.target())
            failAt(location, "'{}' needs sm_{}, and this module is for sm_{}", name, special->target, scopes.target());

        Operand scalar{.kind = Kind::Special, .special = special, .index = index};
        if (!special->isVector)
            return scalar;
        Operand vector{.kind = Kind::Vector, .elements = {4, scalar}};
        for (uint32_t axis = 0; axis < 4; ++axis)
            vector.elements[axis].index = axis;
        return vector;
    }

    // `array[2]` and `array[%r1 + 2]` count elements, not bytes (manual 6.4.2).
    void parseSubscripts(Operand &operand) {
        const Variable *array = operand.symbol->asVariable();
        if (!array || array->dimensions.size() != 1)
            failAt(lexer.location(), "'{}' is not an array of one dimension", operand.name);
        lexer.take();
        const Operand index = parseScalar(false);
        requireAddress(index);
        if (index.symbol)
            failAt(index.location, "a subscript is a register or an integer");
        lexer.expect("]");
        operand.kind = Kind::Address;
        operand.isArrayElement = true;
        operand.reg = index.reg;
        operand.scale = static_cast<uint32_t>(array->elementBytes());
        operand.constant.bits = index.constant.bits * operand.scale;
    }

    Lexer &lexer;
    const Scopes &scopes;
};

} // namespace

void parseOperands(Lexer &lexer, const Scopes &scopes, bool isCall, std::vector<Operand> &operands) {
    OperandParser parser(lexer, scopes);
    for (bool more = !lexer.at(";"); more; more = lexer.accept(","))
        parser.parseInto(operands, isCall);
    if (!lexer.accept(";"))
        lexer.failExpecting("',' or ';'");
}

Operand operandFor(const Meaning &meaning) {
    if (meaning.symbol)
        return {.kind = Kind::Symbol, .symbol = meaning.symbol};
    if (meaning.targets)
        return {.kind = Kind::Targets, .index = *meaning.targets};
    if (meaning.vectorLength == 1)
        return {.kind = Kind::Register, .reg = meaning.reg};
    Operand vector{.kind = Kind::Vector};
    for (uint32_t index = 0; index < meaning.vectorLength; ++index)
        vector.elements.push_back({.kind = Kind::Register, .reg = Register{meaning.reg.id + index, meaning.reg.type}});
    return vector;
}

} // namespace microcuda::ptx
