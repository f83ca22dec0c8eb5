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

} // namespace

std::optional<Type> typeNamed(std::string_view name) {
    const auto *found = std::ranges::find(namedTypes, name, &NamedType::name);
    return found == namedTypes.end() ? std::nullopt : std::optional(found->type);
}

std::string_view nameOf(Type type) {
    const auto *found = std::ranges::find(namedTypes, type, &NamedType::type);
    return found == namedTypes.end() ? "?" : found->name;
}

} // namespace microcuda::ptx
