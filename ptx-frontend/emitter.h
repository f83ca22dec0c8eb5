// What a row of the form table sees: the instruction as written, and the means to emit its per-thread IR.
// Slots and operands go by the names that the row gives them.
#pragma once

#include "ptx-frontend/form.h"
#include "ptx-frontend/thread_ir.h"
#include "ptx-frontend/value.h"

#include <functional>

namespace microcuda::ptx {

struct Statement;
class FunctionLowering;

class Instruction {
public:
    explicit Instruction(const Statement &statement) : statement(statement) {}

    std::string_view opcode() const;
    bool has(std::string_view modifier) const;              // has("ftz")
    std::string_view modifier(std::string_view slot) const; // modifier("rnd") is "rz", or empty
    Type type(unsigned index = 0) const;                    // the mnemonic's types, from the left
    Type type(std::string_view slot) const;
    StateSpace space() const; // the first among the modifiers

    bool given(std::string_view operand) const; // false if left out, or if the row has no such operand
    unsigned length(std::string_view operand) const;
    Type operandType(std::string_view operand) const;                  // as the row states it, of one element
    std::optional<uint64_t> immediate(std::string_view operand) const; // if it is an integer constant
    std::string_view selector(std::string_view operand) const;         // "b0" of `a.b0`, or empty
    bool hasMinus(std::string_view operand) const;                     // `-a.sel`; read() does not apply it
    const Statement &parsed() const { return statement; }

protected:
    const Statement &statement;
};

// A pointer of the IR, in the address space that thread_ir.h gives to its state space.
struct Pointer {
    llvm::Value *ir = nullptr;
};

// Writes take effect when the lowering returns, so reads always see the old registers. The guard predicate is
// not the lowering's concern.
class Emitter : public Instruction {
public:
    Emitter(const Statement &statement, FunctionLowering &function) : Instruction(statement), function(function) {}

    // Values have the operand's type. An image reads as its u64 handle, which is what a named reference stores.
    Value read(std::string_view operand);
    Values readVector(std::string_view operand);
    Value operator[](std::string_view operand) { return read(operand); }

    // The value has the operand's width, or is a C++ number. A wider register gets it extended as the operand's type
    // says. Writing to the sink, or to an operand that was left out, does nothing.
    void write(std::string_view operand, Value value);
    void writeVector(std::string_view operand, std::span<const Value> values);

    Value carry(); // CC.CF, as a predicate
    void setCarry(Value predicate);

    // An `[a]` operand, in the instruction's state space or in another.
    Pointer address(std::string_view operand) { return address(operand, space()); }
    Pointer address(std::string_view operand, StateSpace space);
    Pointer pointer(Value address, StateSpace space = StateSpace::Generic);
    Pointer advance(Pointer pointer, Value bytes); // extends `bytes` by its signedness
    // Weak accesses with natural alignment. An invariant load is of memory that no running kernel changes.
    Value load(Type type, Pointer pointer);
    Value loadInvariant(Type type, Pointer pointer);
    void store(Value value, Pointer pointer);

    Value constant(Type type, Value number);
    Value laneId();
    // C++ numbers among the operands are u32. The result is unsigned, a predicate or f32; pointers are u64.
    Value primitive(Primitive primitive, const Values &operands = {});
    // Calls a function of the device library, declaring it if need be. With no `result` it returns void.
    Value call(std::string_view name, std::optional<Type> result, const Values &operands);
    // Runs what `body` emits only where `predicate` holds. The body may not write operands.
    void when(Value predicate, const std::function<void()> &body);

    bool mayFuseMultiplyAdd() const; // PtxSource::fuseMultiplyAdd
    llvm::IRBuilderBase &builder();
    FunctionLowering &lowering() { return function; }

private:
    FunctionLowering &function;
};

} // namespace microcuda::ptx
