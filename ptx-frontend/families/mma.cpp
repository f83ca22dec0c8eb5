// mma, dense and sparse, and the instructions that feed it: ldmatrix and movmatrix (manual 9.7.14.5 and 9.7.14.6).
#include "ptx-frontend/families/matrix.h"
#include "ptx-frontend/float_operation.h"

#include <llvm/IR/IRBuilder.h>

#include <array>

namespace microcuda::ptx {
namespace {

using Role = Fragment::Role;

// One of four items, by the low bits of `index`.
Value pick(Value index, llvm::function_ref<Value(unsigned)> item) {
    Value chosen = item(0);
    for (unsigned candidate = 1; candidate < 4; ++candidate)
        chosen = select((index & 3) == candidate, item(candidate), chosen);
    return chosen;
}

// Lane 4q + t holds elements 2t and 2t + 1 of row q.
Value transpose(Emitter &op, Value pair) {
    const Value lane = op.laneId();
    const Value source = (lane & 3) * 8 + (lane >> 3);
    const Value even = fromLane(pair, source), odd = fromLane(pair, source + 4);
    return select((lane & 4) == 0, (even & 0xFFFF) | odd << 16, even >> 16 | (odd & 0xFFFF0000));
}

void lowerMoveMatrix(Emitter &op) {
    meetWarp(op);
    op.write("d", transpose(op, op["a"]));
}

void lowerLoadMatrix(Emitter &op) {
    meetWarp(op);
    const Type type = op.space() == StateSpace::Shared ? u32 : u64;
    const Value address(op.builder(), op.builder().CreatePtrToInt(op.address("p").ir, irType(op.builder(), type)),
                        type);
    const Value lane = op.laneId();
    const unsigned count = op.length("r");

    // Each lane loads a whole row, which is one access where a word for each lane would be a gather. Only the first
    // eight lanes for each matrix need have valid addresses.
    const Pointer row = op.pointer(count == 4 ? address : fromLane(address, lane & (8 * count - 1)), op.space());
    Values words, pairs;
    for (unsigned word = 0; word < 4; ++word)
        words.push_back(op.load(b32, op.advance(row, lane.like(4 * word))));
    for (unsigned matrix = 0; matrix < count; ++matrix)
        pairs.push_back(pick(lane, [&](unsigned word) { return fromLane(words[word], (lane >> 2) + 8 * matrix); }));
    if (op.has("trans"))
        for (Value &pair : pairs)
            pair = transpose(op, pair);
    op.writeVector("r", pairs);
}

void lowerProduct(Emitter &op) { multiplyMatrices(op, op.type(0), op.type(1), op.type(2), op.type(3)); }

// m8n8k4 with f16 is four products at once, each in quads q and q + 4 (manual 9.7.14.5.1).
void lowerQuadPairProduct(Emitter &op) {
    meetWarp(op);
    const Value lane = op.laneId();
    const auto owner = [&](Value line) { return (lane & 12) | (line & 3) | (line & 4) << 2; };
    // A lane holds either a whole line, or element k of four lines.
    const auto factor = [&](const Values &halves, bool wholeLines, Value line, unsigned k) {
        if (wholeLines)
            return fromLane(widen(halves[k]), owner(line));
        return pick(line, [&](unsigned index) { return fromLane(widen(halves[index]), owner((line & 4) | k)); });
    };

    const Values a = readFragment(op, "a", f16), b = readFragment(op, "b", f16), c = readFragment(op, "c", op.type(3));
    const bool isSingle = op.type() == f32;
    Values sums;
    for (unsigned index = 0; index < 8; ++index) {
        const Value row = (lane >> 2 & 4) | (isSingle ? (lane & 1) | (index & 2) : lane & 3);
        const Value column = isSingle ? (lane & 2) | (index & 5) : op.constant(u32, index);
        Value sum = widen(c[index]);
        if (op.type() != op.type(3)) // a lane has a whole row of an f16 accumulator
            sum = select((lane & 2) == 0, fromLane(widen(c[index & 5]), owner(row)),
                         fromLane(widen(c[index | 2]), owner(row)));
        for (unsigned k = 0; k < 4; ++k)
            sum = intrinsic("fma", {factor(a, op.modifier("alayout") == "row", row, k),
                                    factor(b, op.modifier("blayout") == "col", column, k), sum});
        sums.push_back(arithmeticResult(narrow(sum, op.type())));
    }
    writeFragment(op, "d", sums);
}

const char *checkProduct(const Instruction &instruction) {
    const MatrixShape shape(instruction);
    MatrixShape stored = shape;
    stored.k /= instruction.given("e") ? 2 : 1;
    const Fragment a(Role::A, instruction.type(1), stored), b(Role::B, instruction.type(2), shape);
    const unsigned sums = Fragment(Role::Accumulator, instruction.type(), shape).registers();
    if (instruction.length("a") != a.registers() || instruction.length("b") != b.registers() ||
        instruction.length("c") != sums || instruction.length("d") != sums)
        return "a vector has the wrong number of registers for this shape and type";
    // Two or four lanes of a quad hold the metadata when A takes four registers, or is of 8 or 4 bits.
    const unsigned holders = a.registers() / 2 * (a.element.bits < 16 ? 2 : 1);
    if (instruction.given("f") && instruction.immediate("f").value_or(4) >= 4 / holders)
        return "the sparsity selector is out of range for this shape and type";
    return nullptr;
}

const char *checkLoadMatrix(const Instruction &instruction) {
    const unsigned count = instruction.modifier("num").back() - '0';
    return instruction.length("r") == count ? nullptr : "the vector needs one register for each matrix";
}

#define DENSE "mma.sync.aligned.shape.row.col"
#define SPARSE "mma.variant.sync.aligned.shape.row.col"
#define SUMS(type) " =d[]:" #type ", a[]:b32, b[]:b32, c[]:" #type
#define METADATA ", e:b32, #f:u32"

constexpr auto forms = std::to_array<Form>({
    {"mma.sync.aligned.m8n8k4.alayout.blayout.f16.f16.f16.f16 =d[4]:f16x2, a[2]:b32, b[2]:b32, c[4]:f16x2", "", 70,
     lowerQuadPairProduct},
    {"mma.sync.aligned.m8n8k4.alayout.blayout.f32.f16.f16.f16 =d[8], a[2]:b32, b[2]:b32, c[4]:f16x2", "", 70,
     lowerQuadPairProduct},
    {"mma.sync.aligned.m8n8k4.alayout.blayout.f32.f16.f16.f32 =d[8], a[2]:b32, b[2]:b32, c[8]", "", 70,
     lowerQuadPairProduct},
    {DENSE ".f16.f16.f16.f16" SUMS(f16x2), "shape = m16n8k8 m16n8k16@80", 75, lowerProduct, checkProduct},
    {DENSE ".f32.f16.f16.f32" SUMS(f32), "shape = m16n8k8 m16n8k16@80", 75, lowerProduct, checkProduct},
    {DENSE ".f32.bf16.bf16.f32" SUMS(f32), "shape = m16n8k8 m16n8k16", 80, lowerProduct, checkProduct},
    {DENSE ".f32.tf32.tf32.f32" SUMS(f32), "shape = m16n8k4 m16n8k8", 80, lowerProduct, checkProduct},
    {DENSE ".f16.fp8.fp8.f16" SUMS(f16x2), "shape = m16n8k16 m16n8k32", 89, lowerProduct, checkProduct},
    {DENSE ".f32.fp8.fp8.f32" SUMS(f32), "shape = m16n8k16 m16n8k32", 89, lowerProduct, checkProduct},
    {DENSE "{.rnd}.f64.f64.f64.f64 =d[], a[], b[], c[]",
     "rnd = rn rz rm rp; shape = m8n8k4 m16n8k4@90 m16n8k8@90 m16n8k16@90", 80, lowerProduct, checkProduct},
    {DENSE "{.satfinite}.s32.int8.int8.s32" SUMS(s32), "shape = m8n8k16 m16n8k16@80 m16n8k32@80", 75, lowerProduct,
     checkProduct},
    {DENSE "{.satfinite}.s32.int4.int4.s32" SUMS(s32), "shape = m8n8k32 m16n8k32@80 m16n8k64@80", 75, lowerProduct,
     checkProduct},
    {DENSE ".s32.b1.b1.s32.op.popc" SUMS(s32), "op = xor and@80; shape = m8n8k128 m16n8k128@80 m16n8k256@80", 75,
     lowerProduct, checkProduct},
    {SPARSE ".f16.f16.f16.f16" SUMS(f16x2) METADATA, "shape = m16n8k16 m16n8k32", 80, lowerProduct, checkProduct},
    {SPARSE ".f32.f16.f16.f32" SUMS(f32) METADATA, "shape = m16n8k16 m16n8k32", 80, lowerProduct, checkProduct},
    {SPARSE ".f32.bf16.bf16.f32" SUMS(f32) METADATA, "shape = m16n8k16 m16n8k32", 80, lowerProduct, checkProduct},
    {SPARSE ".f32.tf32.tf32.f32" SUMS(f32) METADATA, "shape = m16n8k8 m16n8k16", 80, lowerProduct, checkProduct},
    {SPARSE ".f32.fp8.fp8.f32" SUMS(f32) METADATA, "shape = m16n8k64", 89, lowerProduct, checkProduct},
    {SPARSE "{.satfinite}.s32.int8.int8.s32" SUMS(s32) METADATA, "shape = m16n8k32 m16n8k64", 80, lowerProduct,
     checkProduct},
    {SPARSE "{.satfinite}.s32.int4.int4.s32" SUMS(s32) METADATA, "shape = m16n8k64 m16n8k128", 80, lowerProduct,
     checkProduct},
    {"mma.kind.* ...", "kind = kind::f8f6f4 kind::mxf8f6f4 kind::mxf4 kind::mxf4nvf4", 120},
    {"ldmatrix.sync.aligned.m8n8.num{.trans}{.ss}.b16 =r[1|2|4]:b32, [p]", "num = x1 x2 x4; ss = shared shared::cta",
     75, lowerLoadMatrix, checkLoadMatrix},
    {"ldmatrix.m8n16|m16n16.* ...", "", 100},
    {"stmatrix.* ...", "", 90},
    {"movmatrix.sync.aligned.m8n8.trans.b16 =d:b32, a:b32", "", 75, lowerMoveMatrix},
    {"wgmma.* ...", "", 90},
    {"tcgen05.* ...", "", 100},
});

} // namespace

extern const Family mmaFamily = {
    "Matrix products in registers",
    "alayout = row col; blayout = row col; variant = sp sp::ordered_metadata; "
    "fp8 = e4m3 e5m2; int8 = u8 s8; int4 = u4 s4",
    forms,
};

} // namespace microcuda::ptx
