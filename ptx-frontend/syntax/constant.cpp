// Floats go through APFloat, so that neither the host's locale nor its floating-point mode changes a constant.
#include "ptx-frontend/syntax/constant.h"

#include <llvm/ADT/APFloat.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Error.h>

#include <algorithm>
#include <array>

namespace microcuda::ptx {
namespace {

using Kind = Constant::Kind;
using llvm::APFloat;

APFloat realOf(Constant constant, const llvm::fltSemantics &format = APFloat::IEEEdouble()) {
    APFloat real = constant.kind == Kind::Single ? APFloat(APFloat::IEEEsingle(), llvm::APInt(32, constant.bits))
                                                 : APFloat(APFloat::IEEEdouble(), llvm::APInt(64, constant.bits));
    bool inexact = false;
    real.convert(format, APFloat::rmNearestTiesToEven, &inexact);
    return real;
}

Constant fromReal(const APFloat &real) { return {Kind::Double, real.bitcastToAPInt().getZExtValue()}; }
Constant fromTruth(bool truth) { return {Kind::Signed, truth ? 1U : 0U}; }

std::optional<Constant> literalOf(llvm::StringRef text) {
    uint64_t bits = 0;
    if (text.starts_with_insensitive("0f") || text.starts_with_insensitive("0d")) {
        const bool isSingle = llvm::toLower(text[1]) == 'f';
        if (text.size() != (isSingle ? 10 : 18) || text.drop_front(2).getAsInteger(16, bits))
            return std::nullopt;
        return Constant{isSingle ? Kind::Single : Kind::Double, bits};
    }
    if (!text.starts_with_insensitive("0x") && text.find_first_of(".eE") != llvm::StringRef::npos) {
        APFloat real(APFloat::IEEEdouble());
        if (llvm::errorToBool(real.convertFromString(text, APFloat::rmNearestTiesToEven).takeError()))
            return std::nullopt;
        return fromReal(real);
    }
    const bool hasSuffix = text.consume_back("U");
    if (text.getAsInteger(0, bits))
        return std::nullopt;
    return Constant{hasSuffix || bits > INT64_MAX ? Kind::Unsigned : Kind::Signed, bits};
}

Constant parseLiteral(Lexer &lexer) {
    if (lexer.accept("WARP_SZ"))
        return {Kind::Signed, 32};
    const Token token = lexer.take(Token::Kind::Number, "a constant");
    const std::optional<Constant> literal = literalOf(token.text);
    if (!literal)
        failAt(token.location, "'{}' is not a valid 64-bit number", token.text);
    return *literal;
}

Constant requireInteger(Constant constant, const Location &location) {
    if (constant.isFloat())
        failAt(location, "expected an integer, found a floating-point constant");
    return constant;
}

struct BinaryOperator {
    std::string_view text;
    unsigned precedence;
};

constexpr auto binaryOperators = std::to_array<BinaryOperator>({
    {"*", 10},
    {"/", 10},
    {"%", 10},
    {"+", 9},
    {"-", 9},
    {"<<", 8},
    {">>", 8},
    {"<", 7},
    {">", 7},
    {"<=", 7},
    {">=", 7},
    {"==", 6},
    {"!=", 6},
    {"&", 5},
    {"^", 4},
    {"|", 3},
    {"&&", 2},
    {"||", 1},
});

unsigned precedenceOf(std::string_view text) {
    if (text == "," || text == ";" || text == "]") // by far the commonest
        return 0;
    const auto *found = std::ranges::find(binaryOperators, text, &BinaryOperator::text);
    return found == binaryOperators.end() ? 0 : found->precedence;
}

// The operators that integers and floats have in common.
template <class Number, class Wrap>
std::optional<Constant> applyCommon(std::string_view op, const Number &a, const Number &b, Wrap wrap) {
    if (op == "+" || op == "-")
        return wrap(op == "+" ? a + b : a - b);
    if (op == "*" || op == "/")
        return wrap(op == "*" ? a * b : a / b);
    if (op == "<" || op == ">")
        return fromTruth(op == "<" ? a < b : a > b);
    if (op == "<=" || op == ">=")
        return fromTruth(op == "<=" ? a <= b : a >= b);
    if (op == "==" || op == "!=")
        return fromTruth((a == b) == (op == "=="));
    return std::nullopt;
}

Constant applyToIntegers(const Token &token, Constant a, Constant b) {
    const std::string_view op = token.text;
    if ((op == "/" || op == "%") && b.bits == 0)
        failAt(token.location, "division by zero in a constant");

    // 128 bits hold every signed result, so nothing overflows before it is cut.
    const Kind kind = std::max(a.kind, b.kind);
    const auto wrap = [&](auto number) { return Constant{kind, static_cast<uint64_t>(number)}; };
    const auto asSigned = [](Constant constant) -> __int128 { return static_cast<int64_t>(constant.bits); };
    if (const auto result = kind == Kind::Signed ? applyCommon(op, asSigned(a), asSigned(b), wrap)
                                                 : applyCommon(op, a.bits, b.bits, wrap))
        return *result;

    if (op == "%")
        return {Kind::Signed, a.bits % b.bits};
    if (op == "<<") // ptxas takes the count modulo 64
        return {a.kind, a.bits << b.bits % 64};
    if (op == ">>")
        return {a.kind, static_cast<uint64_t>((a.kind == Kind::Signed ? asSigned(a) : a.bits) >> b.bits % 64)};
    if (op == "&&" || op == "||")
        return fromTruth(op == "&&" ? a.bits != 0 && b.bits != 0 : (a.bits | b.bits) != 0);
    if (op == "^")
        return wrap(a.bits ^ b.bits);
    return wrap(op == "&" ? a.bits & b.bits : a.bits | b.bits);
}

Constant apply(const Token &op, Constant a, Constant b) {
    if (!a.isFloat() && !b.isFloat())
        return applyToIntegers(op, a, b);
    if (a.isFloat() != b.isFloat())
        failAt(op.location, "'{}' cannot mix an integer with a floating-point constant", op.text);
    const std::optional<Constant> result = applyCommon(op.text, realOf(a), realOf(b), fromReal);
    if (!result)
        failAt(op.location, "'{}' needs integers", op.text);
    return *result;
}

Constant parseConditional(Lexer &lexer, unsigned depth);

Constant parseUnary(Lexer &lexer, unsigned depth) {
    if (!lexer.at(Token::Kind::Punctuation))
        return parseLiteral(lexer);
    const Location location = lexer.location();
    if (depth > maxNesting)
        failAt(location, "this constant nests more than {} deep", maxNesting);
    const auto integerOperand = [&] { return requireInteger(parseUnary(lexer, depth + 1), location).bits; };

    if (lexer.accept("+"))
        return parseUnary(lexer, depth + 1);
    if (lexer.accept("-")) {
        const Constant operand = parseUnary(lexer, depth + 1);
        const uint64_t sign = uint64_t{1} << (operand.kind == Kind::Single ? 31 : 63);
        return {operand.kind, operand.isFloat() ? operand.bits ^ sign : -operand.bits};
    }
    if (lexer.accept("!"))
        return fromTruth(integerOperand() == 0);
    if (lexer.accept("~"))
        return {Kind::Unsigned, ~integerOperand()};
    if (!lexer.accept("("))
        lexer.failExpecting("a constant");
    if (lexer.at(".s64") || lexer.at(".u64")) {
        const Kind kind = lexer.take().text == ".s64" ? Kind::Signed : Kind::Unsigned;
        lexer.expect(")");
        return {kind, integerOperand()};
    }
    const Constant inner = parseConditional(lexer, depth + 1);
    lexer.expect(")");
    return inner;
}

Constant parseBinary(Lexer &lexer, unsigned weakest, unsigned depth) {
    Constant left = parseUnary(lexer, depth);
    for (unsigned precedence = 0; (precedence = precedenceOf(lexer.peek().text)) >= weakest;) {
        const Token op = lexer.take();
        left = apply(op, left, parseBinary(lexer, precedence + 1, depth + 1));
    }
    return left;
}

Constant parseConditional(Lexer &lexer, unsigned depth) {
    const Location location = lexer.location();
    const Constant condition = parseBinary(lexer, 1, depth);
    if (!lexer.accept("?"))
        return condition;
    if (depth > maxNesting)
        failAt(location, "this constant nests more than {} deep", maxNesting);
    const Constant ifTrue = parseConditional(lexer, depth + 1);
    lexer.expect(":");
    const Constant ifFalse = parseConditional(lexer, depth + 1);
    if (ifTrue.isFloat() != ifFalse.isFloat())
        failAt(location, "'?' cannot mix an integer with a floating-point constant");
    const Constant chosen = requireInteger(condition, location).bits != 0 ? ifTrue : ifFalse;
    return chosen.isFloat() ? chosen : Constant{std::max(ifTrue.kind, ifFalse.kind), chosen.bits};
}

} // namespace

uint64_t Constant::bitsAs(Type type) const {
    if (type.isPredicate())
        return bits != 0 ? 1 : 0;
    // A 0f literal keeps its bits even as an f64, as it does in ptxas.
    if (kind != Kind::Double || type.bits == 64)
        return bits;
    return realOf(*this, APFloat::IEEEsingle()).bitcastToAPInt().getZExtValue();
}

Constant parseConstant(Lexer &lexer) { return parseConditional(lexer, 0); }

uint64_t parseInteger(Lexer &lexer) {
    const Location location = lexer.location();
    return requireInteger(parseConstant(lexer), location).bits;
}

uint64_t parseIntegerLiteral(Lexer &lexer) {
    const Location location = lexer.location();
    return requireInteger(parseLiteral(lexer), location).bits;
}

uint64_t parseOffset(Lexer &lexer) { return lexer.at("+") || lexer.at("-") ? parseInteger(lexer) : 0; }

} // namespace microcuda::ptx
