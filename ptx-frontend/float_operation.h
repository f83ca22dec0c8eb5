// One floating-point instruction, whole. Rows leave it in the IR as a single call, because the best code for it
// depends on where its operands come from and where its result goes; finishArithmetic expands it once that is known.
#pragma once

#include "ptx-frontend/float_formats.h"

namespace llvm {
class CallInst;
class Function;
} // namespace llvm

namespace microcuda::ptx {

class Instruction;

struct FloatOperation {
    enum class Kind : uint8_t {
        Copy,
        Negate,
        Absolute,
        RoundToIntegral,
        Add,
        Subtract,
        Multiply,
        MultiplyAdd,
        MultiplyAddSmall, // of f32, rounding down, where the addend is at least twice the product's magnitude
        Divide,
        FastDivide,
        SquareRoot,
        ReciprocalRoot,
        Minimum,
        Maximum,
        Exp2,
        Log2,
        Sine,
        Cosine,
        Tanh,
    };

    Kind kind = Kind::Copy;
    Type type; // of operands and result alike
    Rounding rounding = Rounding::Nearest;
    bool flush = false;          // .ftz
    bool saturate = false;       // .sat
    bool rectify = false;        // .relu
    bool nanWins = false;        // .NaN
    bool xorSign = false;        // .xorsign.abs
    bool fusible = false;        // a mul, add or sub that may become part of a fused multiply-add
    uint8_t flushedOperands = 0; // a bit for each operand known not to be subnormal

    // With the modifiers that `instruction` has.
    static FloatOperation of(Kind kind, Type type, const Instruction &instruction);
    // If `value` is what defer() gave.
    static std::optional<FloatOperation> behind(const llvm::Value *value);

    Value defer(const Values &operands) const;
    // A result that is not a number is any NaN.
    Value expand(const Values &operands) const;
};

// From .rn, .rzi and the like; to nearest if there is none.
Rounding roundingOf(const Instruction &instruction);

// `x`, flushed if the instruction has .ftz.
Value flushedFor(const Instruction &instruction, Value x);

// `x`, but canonical if it is a NaN whose bits are looked at.
Value arithmeticResult(Value x);

// For the passes that rewrite deferred operations.

std::vector<llvm::CallInst *> operationsIn(llvm::Function &function);
FloatOperation operationOf(const llvm::CallInst *call);
Values operandsOf(llvm::CallInst *call, llvm::IRBuilderBase &builder);
void replaceOperation(llvm::CallInst *call, Value with);
// A float may pass through a register of a bit type.
llvm::Value *beforeCasts(llvm::Value *value);

} // namespace microcuda::ptx
