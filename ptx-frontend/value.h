// A value of per-thread IR with its PTX type. Operators emit code, so a lowering reads like the manual's semantics.
//
// The left operand's type picks the operation (signed, unsigned or float) and is the result's. A C++ number stands
// for a constant of the other operand's type. Integers wrap, and the IR's rules hold otherwise: the caller keeps
// shift counts below the width and divisors from trapping.
#pragma once

#include "ptx-frontend/type.h"

#include <concepts>
#include <span>
#include <vector>

namespace llvm {
class IRBuilderBase;
class Type;
class Value;
} // namespace llvm

namespace microcuda::ptx {

class Value {
public:
    Value() = default;
    Value(llvm::IRBuilderBase &builder, llvm::Value *ir, Type type) : owner(&builder), value(ir), valueType(type) {}
    // NOLINTBEGIN(google-explicit-constructor)
    template <std::integral Number>
    Value(Number number) : integer(static_cast<int64_t>(number)), valueType(std::signed_integral<Number> ? s64 : u64) {}
    Value(double number) : real(number), valueType(f64) {}
    // NOLINTEND(google-explicit-constructor)

    Type type() const { return valueType; }
    llvm::Value *ir() const { return value; } // null for a C++ number
    llvm::IRBuilderBase &builder() const { return *owner; }

    // The same bits under another type of the same width.
    Value as(Type type) const;
    // C's conversion: integers are cut, or extended by their own signedness; floats round to nearest; to a
    // predicate is `!= 0`. Float to integer cuts toward zero and saturates, and NaN gives 0.
    Value to(Type type) const;
    // The `type.bits` bits from `position` up.
    Value field(unsigned position, Type type) const;
    // `other`, which is a C++ number or has this width, under this value's type.
    Value like(Value other) const;
    // The bits of a constant integer, zero-extended.
    std::optional<uint64_t> constant() const;

    // This value, or the constant that a C++ number stands for, under `type`.
    Value typed(llvm::IRBuilderBase &builder, Type type) const;

private:
    llvm::IRBuilderBase *owner = nullptr;
    llvm::Value *value = nullptr;
    int64_t integer = 0;
    double real = 0;
    Type valueType;
};

using Values = std::vector<Value>;

llvm::Type *irType(llvm::IRBuilderBase &builder, Type type);

Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
Value operator%(Value a, Value b);
Value operator&(Value a, Value b);
Value operator|(Value a, Value b);
Value operator^(Value a, Value b);
Value operator<<(Value a, Value count); // `count` may have any width
Value operator>>(Value a, Value count); // arithmetic if `a` is signed
Value operator-(Value a);
Value operator~(Value a);
Value operator!(Value predicate);

// Comparisons give predicates. As in C++, only `!=` holds of a NaN.
Value operator==(Value a, Value b);
Value operator!=(Value a, Value b);
Value operator<(Value a, Value b);
Value operator<=(Value a, Value b);
Value operator>(Value a, Value b);
Value operator>=(Value a, Value b);

Value select(Value predicate, Value ifTrue, Value ifFalse); // at most one of the two is a C++ number
Value min(Value a, Value b);                                // of integers
Value max(Value a, Value b);

// The bits of `parts` side by side, the first lowest, and the reverse.
Value concatenate(std::span<const Value> parts);
Values split(Value whole, Type part);

// Calls an LLVM intrinsic that is overloaded on, and returns, the first operand's type: intrinsic("fma", {a, b, c}).
// C++ numbers take that type too.
Value intrinsic(std::string_view name, const Values &operands);

} // namespace microcuda::ptx
