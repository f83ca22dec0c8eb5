#include "libcuda/cpu/device_printf.h"

#include "libcuda/cpu/pages.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace microcuda::cpu {
namespace {

class Formatter {
public:
    explicit Formatter(const void *arguments) : arguments(static_cast<const std::byte *>(arguments)) {}

    Printed format(std::string_view rest) && {
        while (!rest.empty()) {
            const size_t percent = std::min(rest.find('%'), rest.size());
            printed.text += rest.substr(0, percent);
            rest.remove_prefix(percent);
            if (rest.empty())
                break;
            const size_t letter = rest.find_first_not_of("-+ #0123456789.*hlLzjt", 1);
            const std::string_view specification = rest.substr(0, std::min(letter, rest.size() - 1) + 1);
            convert(specification);
            rest.remove_prefix(specification.size());
        }
        return std::move(printed);
    }

private:
    template <class T>
    T next() {
        T value{};
        offset = roundUp(offset, sizeof(T)) + sizeof(T);
        if (arguments)
            std::memcpy(static_cast<void *>(&value), arguments + offset - sizeof(T), sizeof(T));
        ++printed.arguments;
        return value;
    }

    void convert(std::string_view specification) {
        const char letter = specification.back();
        if (specification.size() == 1 || !std::string_view("diouxXceEfFgGaAsp").contains(letter)) {
            printed.text += specification == "%%" ? "%" : specification;
            return;
        }

        // The host's printf gets the flags, width and precision, and a length that matches what we pass it.
        std::string pattern;
        std::string length;
        for (const char character : specification.substr(0, specification.size() - 1)) {
            if (character != '*')
                (std::string_view("hlLzjt").contains(character) ? length : pattern) += character;
            else if (const auto number = next<int32_t>(); number < 0 && pattern.ends_with('.'))
                pattern.pop_back();
            else
                pattern += std::to_string(number);
        }

        if (letter == 's') {
            const auto *text = next<const char *>();
            append(pattern + letter, text ? text : "(null)");
        } else if (letter == 'p') {
            append(pattern + letter, next<const void *>());
        } else if (std::string_view("eEfFgGaA").contains(letter)) {
            append(pattern + letter, next<double>());
        } else if (letter != 'c' && !length.empty() && length[0] != 'h') {
            append(pattern + "ll" + letter, next<long long>());
        } else {
            append(pattern + (length == "h" || length == "hh" ? length : "") + letter, next<int32_t>());
        }
    }

    template <class T>
    void append(const std::string &pattern, T value) {
        const size_t start = printed.text.size();
        const size_t size = std::max(std::snprintf(nullptr, 0, pattern.c_str(), value), 0);
        printed.text.resize(start + size);
        (void)std::snprintf(printed.text.data() + start, size + 1, pattern.c_str(), value);
    }

    const std::byte *arguments;
    size_t offset = 0;
    Printed printed;
};

} // namespace

Printed formatDevicePrintf(std::string_view format, const void *arguments) {
    return Formatter(arguments).format(format);
}

} // namespace microcuda::cpu
