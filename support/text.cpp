#include "support/text.h"

#include <algorithm>

namespace microcuda {

std::vector<std::string_view> split(std::string_view text, char separator, size_t limit) {
    std::vector<std::string_view> pieces;
    for (size_t end; pieces.size() + 1 < limit && (end = text.find(separator)) != std::string_view::npos;) {
        pieces.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    pieces.push_back(text);
    return pieces;
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string join(const std::vector<std::string> &pieces, std::string_view separator) {
    std::string text;
    for (const std::string &piece : pieces)
        text.append(&piece == pieces.data() ? "" : separator).append(piece);
    return text;
}

std::string counted(size_t count, std::string_view noun) {
    return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
    std::string result(text);
    std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
    return result;
}

std::string withPlainLineEnds(std::string_view text) {
    constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";
    text.remove_prefix(text.starts_with(byteOrderMark) ? byteOrderMark.size() : 0);
    std::string result;
    for (size_t end; (end = text.find('\r')) != text.npos;) {
        result.append(text.substr(0, end)).push_back('\n');
        text.remove_prefix(end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
    }
    return result.append(text);
}

} // namespace microcuda
