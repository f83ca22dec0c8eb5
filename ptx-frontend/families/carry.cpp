// Extended-precision arithmetic (manual 9.7.2).
#include "ptx-frontend/emitter.h"
#include "ptx-frontend/families/integer.h"

#include <array>

namespace microcuda::ptx {
namespace {

void addWithCarry(Emitter &op, Value a, Value b, Value carry) {
    const Type type = op.type().asUnsigned();
    const Value partial = a.as(type) + b;
    const Value sum = partial + carry.to(type);
    op.write("d", sum);
    if (op.has("cc"))
        op.setCarry((partial < a) | (sum < partial));
}

Value carryIn(Emitter &op, bool otherwise) {
    return op.opcode().ends_with('c') ? op.carry() : op.constant(pred, otherwise);
}

void lowerAdd(Emitter &op) { addWithCarry(op, op["a"], op["b"], carryIn(op, false)); }

// The hardware adds the complement, so the flag is set when nothing was borrowed. Only a chain that mixes addition
// and subtraction can tell.
void lowerSubtract(Emitter &op) { addWithCarry(op, op["a"], ~op["b"], carryIn(op, true)); }

void lowerMultiplyAdd(Emitter &op) {
    const Value a = op["a"], b = op["b"];
    addWithCarry(op, op.has("hi") ? multiplyHigh(a, b) : a * b, op["c"], carryIn(op, false));
}

constexpr auto forms = std::to_array<Form>({
    {"add.cc.type =d, a, b", "", 10, lowerAdd},
    {"addc{.cc}.type =d, a, b", "", 10, lowerAdd},
    {"sub.cc.type =d, a, b", "", 10, lowerSubtract},
    {"subc{.cc}.type =d, a, b", "", 10, lowerSubtract},
    {"mad.hi|lo.cc.type =d, a, b, c", "", 20, lowerMultiplyAdd},
    {"madc.hi|lo{.cc}.type =d, a, b, c", "", 20, lowerMultiplyAdd},
});

} // namespace

extern const Family carryFamily = {"Extended precision", "type = u32 s32 u64@20 s64@20", forms};

} // namespace microcuda::ptx
