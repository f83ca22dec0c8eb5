// How the lanes of a warp hold a matrix (manual 9.7.14.5), and the product that mma and wmma share.
//
// Every fragment but those of mma.m8n8k4 with f16 follows one scheme. A matrix is a set of lines: the rows of A, C
// and D, and the columns of B. Quad q of the warp holds lines q, q + 8 and so on, and its four lanes take turns along
// each line, a run of elements at a time. A run is a register of a factor, or two elements of an accumulator.
#pragma once

#include "ptx-frontend/emitter.h"

namespace microcuda::ptx {

struct MatrixShape {
    unsigned m = 0, n = 0, k = 0;
    // The hardware takes m8n32k16 for m32n8k16: A and B change places, and C and D are transposed. So m and n are
    // swapped here, and the roles of fragments are those of the taller shape.
    bool transposed = false;

    explicit MatrixShape(const Instruction &instruction); // from the slot named `shape`
};

struct Fragment {
    enum class Role : uint8_t { A, B, Accumulator };

    Role role;
    Type element; // a b1 matrix is taken as one of b32 elements
    unsigned lines, length;
    unsigned run;

    Fragment(Role role, Type type, MatrixShape shape);

    unsigned linesPerLane() const { return lines / 8; }
    unsigned runsPerLine() const { return length / (4 * run); } // in one lane
    unsigned elements() const { return lines * length / 32; }
    unsigned registers() const { return elements() * element.bits / (element == f64 ? 64 : 32); }

    // Where a lane keeps the start of its run number `turn` of its line number `line`, among its elements.
    unsigned indexOf(unsigned line, unsigned turn) const;
};

// Waits for the whole warp, as every matrix instruction does first.
void meetWarp(Emitter &op);
// The value that `lane` has. The warp must have met.
Value fromLane(Value value, Value lane);

// A fragment's elements from its registers, and the reverse. Surplus registers repeat the first ones.
Values readFragment(Emitter &op, std::string_view operand, Type element);
void writeFragment(Emitter &op, std::string_view operand, const Values &elements);

// d = a * b + c, for operands of those names. A sparse product has metadata `e` and a selector `f` too.
void multiplyMatrices(Emitter &op, Type d, Type a, Type b, Type c);

} // namespace microcuda::ptx
