// Small operations on text.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace microcuda {

// Always gives at least one piece, and at most `limit`; the last then holds the rest.
std::vector<std::string_view> split(std::string_view text, char separator, size_t limit = -1);

// Without the blanks and line ends around it.
std::string_view trimmed(std::string_view text);

std::string join(const std::vector<std::string> &pieces, std::string_view separator);

// "1 file", "2 files".
std::string counted(size_t count, std::string_view noun);

// Replaces control characters, so that a user's text can neither end a line nor steer a terminal.
std::string printable(std::string_view text);

// Undoes what editors add to a file: a byte-order mark and carriage returns.
std::string withPlainLineEnds(std::string_view text);

// The whole of `text` as a decimal number.
template <class Number>
std::optional<Number> parseNumber(std::string_view text) {
    Number value{};
    const auto [stop, problem] = std::from_chars(text.begin(), text.end(), value);
    return problem == std::errc() && stop == text.end() ? std::optional(value) : std::nullopt;
}

} // namespace microcuda
