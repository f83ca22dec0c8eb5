// PTX's state spaces and types (manual 5.1 and 5.2). A type is described once, so that an operation is written once
// over the description.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace microcuda::ptx {

enum class StateSpace : uint8_t { Generic, Global, Constant, Shared, Local, Parameter, Register };

struct Type {
    enum class Kind : uint8_t { Predicate, Bits, Unsigned, Signed, Float };

    Kind kind = Kind::Bits;
    uint16_t bits = 0;        // of the whole, so 32 for f16x2
    uint8_t lanes = 1;        // 2 for the packed types
    uint8_t exponentBits = 0; // of one lane
    uint8_t mantissaBits = 0; // of one lane, without the hidden bit

    bool operator==(const Type &) const = default;

    constexpr unsigned bytes() const { return (bits + 7U) / 8; }
    constexpr bool isPredicate() const { return kind == Kind::Predicate; }
    constexpr bool isSigned() const { return kind == Kind::Signed; }
    constexpr bool isFloat() const { return kind == Kind::Float; }
    // f32 and f64 are float and double in the IR. Every other type, the other float formats too, is an integer there.
    constexpr bool isNativeFloat() const { return isFloat() && mantissaBits >= 23; }

    constexpr Type lane() const { return {kind, static_cast<uint16_t>(bits / lanes), 1, exponentBits, mantissaBits}; }
    constexpr Type withBits(unsigned width) const { return {kind, static_cast<uint16_t>(width)}; } // of an integer
    constexpr Type asBits() const { return {Kind::Bits, bits}; }
    constexpr Type asUnsigned() const { return {Kind::Unsigned, bits}; }
    constexpr Type asSigned() const { return {Kind::Signed, bits}; }
};

inline constexpr Type pred{Type::Kind::Predicate, 1};
inline constexpr Type b8{Type::Kind::Bits, 8}, b16 = b8.withBits(16), b32 = b8.withBits(32), b64 = b8.withBits(64),
                                               b128 = b8.withBits(128);
inline constexpr Type u8 = b8.asUnsigned(), u16 = b16.asUnsigned(), u32 = b32.asUnsigned(), u64 = b64.asUnsigned();
inline constexpr Type s8 = b8.asSigned(), s16 = b16.asSigned(), s32 = b32.asSigned(), s64 = b64.asSigned();
inline constexpr Type f16{Type::Kind::Float, 16, 1, 5, 10}, f16x2{Type::Kind::Float, 32, 2, 5, 10};
inline constexpr Type bf16{Type::Kind::Float, 16, 1, 8, 7}, bf16x2{Type::Kind::Float, 32, 2, 8, 7};
inline constexpr Type e4m3{Type::Kind::Float, 8, 1, 4, 3}, e4m3x2{Type::Kind::Float, 16, 2, 4, 3};
inline constexpr Type e5m2{Type::Kind::Float, 8, 1, 5, 2}, e5m2x2{Type::Kind::Float, 16, 2, 5, 2};
inline constexpr Type tf32{Type::Kind::Float, 32, 1, 8, 10};
inline constexpr Type f32{Type::Kind::Float, 32, 1, 8, 23}, f64{Type::Kind::Float, 64, 1, 11, 52};

// Names have no leading dot. Beside the above there are b1, u2, s2, u4, s4, u16x2 and s16x2.
std::optional<Type> typeNamed(std::string_view name);
std::string_view nameOf(Type type);

// A sub-qualifier, as in `shared::cta`, makes no difference.
std::optional<StateSpace> spaceNamed(std::string_view name);
std::string_view nameOf(StateSpace space);

} // namespace microcuda::ptx
