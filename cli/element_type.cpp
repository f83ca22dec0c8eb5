// Numbers to bytes and back, for each element type.
#include "cli/element_type.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace microcuda::cli {
namespace {

struct BFloat16 {
    uint16_t bits = 0;

    BFloat16() = default;
    explicit BFloat16(double value) {
        // Round once, to eight significant bits or to the spacing of subnormals; the float then has no low bits.
        if (std::isnormal(value)) {
            const int lastPlace = std::max(std::ilogb(value), -126) - 7;
            value = std::ldexp(std::nearbyint(std::ldexp(value, -lastPlace)), lastPlace);
        }
        bits = std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16;
    }
    explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

template <class T>
std::string bytesOf(T value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

template <class T>
T load(const char *bytes) {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

template <class T>
std::optional<std::string> parseWhole(std::string_view text, int base) {
    T value{};
    const auto [stop, problem] = std::from_chars(text.begin(), text.end(), value, base);
    return problem == std::errc() && stop == text.end() ? std::optional(bytesOf(value)) : std::nullopt;
}

// Hexadecimal gives the bits, so 0xff is a valid i8.
template <class T>
std::optional<std::string> parseInteger(std::string_view text) {
    if (text.starts_with("0x"))
        return parseWhole<std::make_unsigned_t<T>>(text.substr(2), 16);
    return parseWhole<T>(text.substr(text.starts_with('+') && !text.starts_with("+-")), 10);
}

template <class T>
std::optional<std::string> parseFloat(std::string_view text) {
    const std::string terminated(text);
    char *stop = nullptr;
    const double wide =
        std::is_same_v<T, float> ? std::strtof(terminated.c_str(), &stop) : std::strtod(terminated.c_str(), &stop);
    const auto value = static_cast<T>(wide);
    const bool overflows = std::isinf(static_cast<double>(value)) && text.find_first_of("iI") == text.npos;
    return text.empty() || *stop || overflows ? std::nullopt : std::optional(bytesOf(value));
}

template <class T>
constexpr ElementType integer(std::string_view name, std::string_view numpyCode) {
    return {name,
            numpyCode,
            sizeof(T),
            parseInteger<T>,
            [](const char *bytes) { return std::to_string(load<T>(bytes)); },
            [](const char *bytes) -> long double { return load<T>(bytes); }};
}

template <class T, int digits>
constexpr ElementType floating(std::string_view name, std::string_view numpyCode) {
    return {name,
            numpyCode,
            sizeof(T),
            parseFloat<T>,
            [](const char *bytes) { return fmt::format("{:.{}g}", static_cast<double>(load<T>(bytes)), digits); },
            [](const char *bytes) -> long double { return static_cast<double>(load<T>(bytes)); }};
}

constexpr ElementType types[] = {
    integer<int8_t>("i8", "i1"),         integer<uint8_t>("u8", "u1"),      integer<int16_t>("i16", "i2"),
    integer<uint16_t>("u16", "u2"),      integer<int32_t>("i32", "i4"),     integer<uint32_t>("u32", "u4"),
    integer<int64_t>("i64", "i8"),       integer<uint64_t>("u64", "u8"),    floating<_Float16, 5>("f16", "f2"),
    floating<BFloat16, 4>("bf16", "V2"), // as ml_dtypes saves it
    floating<float, 9>("f32", "f4"),     floating<double, 17>("f64", "f8"),
};

} // namespace

std::span<const ElementType> elementTypes() { return types; }

const ElementType *findElementType(std::string_view name) {
    const ElementType *type = std::ranges::find(types, name, &ElementType::name);
    return type == std::end(types) ? nullptr : type;
}

} // namespace microcuda::cli
