#include "ptx-frontend/syntax/lexer.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>

#include <cstring>

namespace microcuda::ptx {
namespace {

using llvm::isAlnum;
using llvm::isDigit;

constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view punctuation = ",;:{}[]()<>@!|+-=*/%&^~?";

bool isNamePart(char c) { return isAlnum(c) || c == '_' || c == '$'; }
bool isDoubleOperator(char first, char second) {
    if (second == '=')
        return first == '<' || first == '>' || first == '=' || first == '!';
    return second == first && (first == '<' || first == '>' || first == '&' || first == '|');
}
bool endsLine(char c) { return c == '\n' || c == '\r' || c == '\0'; }
bool startsWith(const char *text, std::string_view prefix) {
    return std::strncmp(text, prefix.data(), prefix.size()) == 0; // NOLINT(bugprone-suspicious-stringview-data-usage)
}

// What a C preprocessor leaves behind: `#line 3 "f"` or `# 3 "f"`.
bool isLineMarker(const char *text) {
    text += 1 + std::strspn(text + 1, " \t");
    return isDigit(*text) || startsWith(text, "line");
}

} // namespace

std::string Location::explain(std::string_view cause) const {
    // A cause quotes the input, where one token can be megabytes long.
    constexpr size_t longest = 1000;
    return fmt::format("{}:{}:{}: {}{}", source->name, line, column, cause.substr(0, longest),
                       cause.size() > longest ? "..." : "");
}

Lexer::Lexer(const PtxSource &source)
    : cursor(source.text.c_str() + (source.text.starts_with(byteOrderMark) ? byteOrderMark.size() : 0)),
      lineStart(cursor) {
    token.location.source = &source;
    advance();
}

Token Lexer::take() {
    const Token taken = token;
    advance();
    return taken;
}

void Lexer::expect(std::string_view text) {
    if (!accept(text))
        failExpecting(fmt::format("'{}'", text));
}

Token Lexer::take(Token::Kind kind, std::string_view what) {
    if (!at(kind))
        failExpecting(what);
    return take();
}

Token Lexer::takeName(std::string_view what) {
    if (token.text.contains('.'))
        failExpecting(what);
    return take(Token::Kind::Word, what);
}

void Lexer::failExpecting(std::string_view what) const {
    if (at(Token::Kind::End))
        failAt(location(), "expected {}, found the end of the text", what);
    failAt(location(), "expected {}, found '{}'", what, token.text);
}

void Lexer::expand(uint64_t bytes) {
    constexpr uint64_t limit = 256 << 20;
    if (bytes > limit - expandedBytes)
        failAt(location(), "'<>' ranges and the gaps in initialisers stand for more than {} bytes; split the module",
               limit);
    expandedBytes += bytes;
}

void Lexer::expandRange(std::string_view name, uint64_t count) {
    constexpr uint64_t bytesPerName = 256;
    expand(llvm::SaturatingMultiply(count, bytesPerName + name.size()));
}

Location Lexer::here() const { return {token.location.source, line, static_cast<uint32_t>(cursor - lineStart + 1)}; }

void Lexer::advance() {
    skipSpace();
    token.location = here();
    const char *start = cursor;
    const char first = *cursor;
    if (first == '\0') {
        token.kind = Token::Kind::End;
    } else if (isDigit(first) || (first == '.' && isDigit(cursor[1]))) {
        token.kind = Token::Kind::Number;
        scanNumber();
    } else if (isNamePart(first) || (first == '%' && isNamePart(cursor[1]))) {
        token.kind = Token::Kind::Word;
        while (isNamePart(*++cursor)) {
        }
        while (*cursor == '.' && isNamePart(cursor[1]))
            scanDottedPart();
    } else if (first == '.' && isNamePart(cursor[1])) {
        token.kind = Token::Kind::Directive;
        scanDottedPart();
    } else if (first == '"') {
        token.kind = Token::Kind::String;
        scanString();
    } else if (punctuation.contains(first)) {
        token.kind = Token::Kind::Punctuation;
        cursor += isDoubleOperator(first, cursor[1]) ? 2 : 1;
    } else if (first == '#') {
        failAt(here(), "preprocessor directives are not PTX; run the text through cpp first");
    } else if (llvm::isPrint(first)) {
        failAt(here(), "unexpected character '{}'", first);
    } else {
        failAt(here(), "unexpected byte 0x{:02x}; PTX is ASCII text", static_cast<unsigned char>(first));
    }
    token.text = {start, cursor};
}

void Lexer::skipSpace() {
    while (true) {
        const char c = *cursor;
        if (llvm::isSpace(c))
            stepOver();
        else if (c == '/' && cursor[1] == '*')
            skipBlockComment();
        else if ((c == '/' && cursor[1] == '/') || (c == '#' && isLineMarker(cursor)) ||
                 (c == '@' && startsWith(cursor, "@@DWARF")))
            skipLine();
        else
            return;
    }
}

// Counts LF, CRLF and a lone CR as one line each.
void Lexer::stepOver() {
    const char c = *cursor++;
    if (c == '\n' || (c == '\r' && *cursor != '\n')) {
        ++line;
        lineStart = cursor;
    }
}

void Lexer::skipLine() { cursor += std::strcspn(cursor, "\r\n"); }

void Lexer::skipBlockComment() {
    const Location start = here();
    for (cursor += 2; cursor[0] != '*' || cursor[1] != '/'; stepOver())
        if (*cursor == '\0')
            failAt(start, "this comment never ends");
    cursor += 2;
}

void Lexer::scanDottedPart() {
    for (++cursor; isNamePart(*cursor) || (cursor[0] == ':' && cursor[1] == ':');)
        cursor += *cursor == ':' ? 2 : 1;
}

void Lexer::scanNumber() {
    const bool isHexadecimal = cursor[0] == '0' && std::string_view("xXfFdD").contains(cursor[1]);
    const auto atExponentSign = [&] {
        return !isHexadecimal && (*cursor == '+' || *cursor == '-') && llvm::toLower(cursor[-1]) == 'e';
    };
    do
        ++cursor;
    while (isAlnum(*cursor) || *cursor == '.' || atExponentSign());
}

void Lexer::scanString() {
    for (++cursor; *cursor != '"'; ++cursor) {
        if (*cursor == '\\' && !endsLine(cursor[1]))
            ++cursor;
        else if (endsLine(*cursor))
            failAt(token.location, "this string never ends");
    }
    ++cursor;
}

} // namespace microcuda::ptx
