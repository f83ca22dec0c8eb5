#include "ptx-frontend/type.h"

#include <algorithm>
#include <array>

namespace microcuda::ptx {
namespace {

struct NamedType {
    std::string_view name;
    Type type;
};

// The commonest come first.
constexpr auto namedTypes = std::to_array<NamedType>({
    {"b32", b32},
    {"b64", b64},
    {"f32", f32},
    {"pred", pred},
    {"u32", u32},
    {"u64", u64},
    {"s32", s32},
    {"s64", s64},
    {"f64", f64},
    {"b8", b8},
    {"b16", b16},
    {"u8", u8},
    {"u16", u16},
    {"s8", s8},
    {"s16", s16},
    {"b128", b128},
    {"f16", f16},
    {"f16x2", f16x2},
    {"bf16", bf16},
    {"bf16x2", bf16x2},
    {"tf32", tf32},
    {"e4m3", e4m3},
    {"e4m3x2", e4m3x2},
    {"e5m2", e5m2},
    {"e5m2x2", e5m2x2},
    {"b1", b8.withBits(1)},
    {"u2", u8.withBits(2)},
    {"s2", s8.withBits(2)},
    {"u4", u8.withBits(4)},
    {"s4", s8.withBits(4)},
    {"u16x2", {Type::Kind::Unsigned, 32, 2}},
    {"s16x2", {Type::Kind::Signed, 32, 2}},
});

// In the order of StateSpace.
constexpr auto spaceNames =
    std::to_array<std::string_view>({"generic", "global", "const", "shared", "local", "param", "reg"});

} // namespace

std::optional<Type> typeNamed(std::string_view name) {
    const auto *found = std::ranges::find(namedTypes, name, &NamedType::name);
    return found == namedTypes.end() ? std::nullopt : std::optional(found->type);
}

std::string_view nameOf(Type type) {
    const auto *found = std::ranges::find(namedTypes, type, &NamedType::type);
    return found == namedTypes.end() ? "?" : found->name;
}

std::optional<StateSpace> spaceNamed(std::string_view name) {
    const auto *found = std::find(spaceNames.begin() + 1, spaceNames.end(), name.substr(0, name.find("::")));
    return found == spaceNames.end() ? std::nullopt
                                     : std::optional(static_cast<StateSpace>(found - spaceNames.begin()));
}

std::string_view nameOf(StateSpace space) { return spaceNames[static_cast<size_t>(space)]; }

} // namespace microcuda::ptx
