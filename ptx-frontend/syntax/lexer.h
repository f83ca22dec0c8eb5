// Cuts PTX text into tokens (manual 4.1 to 4.4), one at a time. A copy of a lexer resumes from the same place.
#pragma once

#include "ptx-frontend/frontend.h"
#include "support/error.h"

namespace microcuda::ptx {

struct Location {
    const PtxSource *source = nullptr;
    uint32_t line = 1;
    uint32_t column = 1;

    // "NAME:LINE:COLUMN: cause"
    std::string explain(std::string_view cause) const;
};

template <class... Args>
[[noreturn]] void failAt(const Location &location, fmt::format_string<Args...> format, Args &&...args) {
    throw Error(ErrorCode::InvalidPtx, location.explain(fmt::format(format, std::forward<Args>(args)...)));
}

struct Token {
    enum class Kind : uint8_t {
        End,
        Word,      // an identifier and the dotted parts that touch it: `%tid.x`, `ld.shared::cta.u32`
        Directive, // one dotted part on its own: `.reg`
        Number,
        String, // with its quotes
        Punctuation,
    };

    Kind kind = Kind::End;
    std::string_view text;
    Location location;
};

class Lexer {
public:
    explicit Lexer(const PtxSource &source);

    const Token &peek() const { return token; }
    const Location &location() const { return token.location; }
    bool at(Token::Kind kind) const { return token.kind == kind; }
    bool at(std::string_view text) const {
        return text.size() == 1 ? token.text.size() == 1 && token.text[0] == text[0] : token.text == text;
    }

    Token take();
    bool accept(std::string_view text) {
        if (!at(text))
            return false;
        advance();
        return true;
    }
    void expect(std::string_view text);
    Token take(Token::Kind kind, std::string_view what);
    Token takeName(std::string_view what); // a word with no dot

    // "expected WHAT, found 'TOKEN'"
    [[noreturn]] void failExpecting(std::string_view what) const;

    // Accounts for memory that the text only implies, so that a few lines cannot demand gigabytes.
    void expand(uint64_t bytes);
    // ... for the `count` names that `name<count>` stands for.
    void expandRange(std::string_view name, uint64_t count);

private:
    void advance();
    void skipSpace();
    void skipLine();
    void skipBlockComment();
    void stepOver();
    void scanDottedPart();
    void scanNumber();
    void scanString();
    Location here() const;

    const char *cursor; // stops at the first NUL, which std::string guarantees
    const char *lineStart;
    uint32_t line = 1;
    uint64_t expandedBytes = 0;
    Token token;
};

// Bounds the recursion of the parsers: scopes, parentheses and unary operators nest at most this deep.
constexpr unsigned maxNesting = 256;

} // namespace microcuda::ptx
