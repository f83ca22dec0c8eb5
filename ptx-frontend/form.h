// The table of instruction forms. Parsing, checking, lowering and docs/ptx-coverage.md all come from it.
//
// A row is written nearly as the manual writes it:
//
//     {"mad.mode{.sat}.type =d, a, b, c", "mode = hi lo; type = s32 u32", 10, lowerMad}
//
// The mnemonic is an opcode and slots. `.x` must be filled and `{.x}` may be. A slot is a modifier, several joined
// by `|`, or the name of a list. Lists are defined in the row or else in its family, as `name = a b c; name = ...`;
// a list may include another by name, and `f16@53` marks a choice that needs sm_53. Programs may write modifiers in
// any order, except that types, and row and col, fill their slots from left to right. A mnemonic that
// ends in `.*` admits any further modifiers.
//
// Operands are separated by commas, and lowerings refer to them by name:
//
//     a            a register, constant or special register of the mnemonic's first type
//     a:u32        ... of this type, or of the type that fills the slot of this name; `a:type*2` is twice as wide
//     =d           a destination, or the sink `_`
//     =d|p         a destination that may be followed by `|` and a predicate destination
//     ~a  =~d      the register may be wider than the type, as in ld, st and cvt (manual 9.4.1)
//     #n           a constant
//     a[4]:f32     a vector; one of a single element may lack its braces. `a[1|2|4]` gives a choice of lengths,
//                  `a[vec]` takes it from the v2, v4 or v8 in that slot (1 if empty), and `a[]` allows any
//     a.sel        a register with an optional selector such as .b0; `-a.sel` also allows a minus sign
//     [a]          an address
//     [a, b?, c]   an image, which is a handle or a .texref, .samplerref or .surfref, and what follows it
//     &a           the name of a variable or function, with an optional offset
//     @l           a label
//     ...          any operands at all
//     e?           an operand that may be left out; the mark comes last, as in `e[2]:s32?`
//
// Any predicate source may be negated with `!`. The first row that fits both mnemonic and operands is chosen.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace microcuda::ptx {

class Emitter;
class Instruction;

struct Form {
    std::string_view syntax;
    std::string_view lists;
    // The least sm_NN. Rows above 89 exist only so that the error can name the target.
    uint8_t target = 10;
    // Null for a valid form that we lack: the kernels that reach it are refused, and the others run.
    void (*lower)(Emitter &) = nullptr;
    // For rules that the notation cannot state. Gives the cause if the instruction breaks one, and else null.
    const char *(*check)(const Instruction &) = nullptr;
};

// The rows of one file under families/. Each is listed in families/families.cpp.
struct Family {
    std::string_view title; // a heading of the coverage page
    std::string_view lists;
    std::span<const Form> forms;
};

std::span<const Family *const> families();

} // namespace microcuda::ptx
