// wmma (manual 9.7.14.4). The manual leaves the layout of fragments open, but programs rely on it: ours is the H100's.
#include "ptx-frontend/families/matrix.h"

#include <algorithm>
#include <array>

namespace microcuda::ptx {
namespace {

using Role = Fragment::Role;

Fragment fragmentMoved(const Instruction &instruction) {
    const MatrixShape shape(instruction);
    const Role factor = instruction.has("a") != shape.transposed ? Role::A : Role::B;
    const bool isFactor = instruction.has("a") || instruction.has("b");
    return {isFactor ? factor : Role::Accumulator, instruction.type(), shape};
}

// A factor of f16 takes eight registers, whatever its shape.
unsigned registersOf(const Fragment &fragment) {
    return fragment.element == f16 && fragment.role != Role::Accumulator ? 8 : fragment.registers();
}

// Where this lane's part of a matrix lies in memory, in the order of its registers.
struct Pieces {
    Type type; // a whole register where its elements are neighbours
    std::vector<Pointer> pointers;
};

Pieces locate(Emitter &op) {
    const Fragment fragment = fragmentMoved(op);
    const bool linesAreContiguous = op.has("row") == ((fragment.role != Role::B) != MatrixShape(op).transposed);
    const unsigned bits = fragment.element.bits, perPiece = linesAreContiguous ? std::max(32 / bits, 1U) : 1;
    const unsigned pieceBits = bits * perPiece;

    const unsigned leastPitch = (linesAreContiguous ? fragment.length : fragment.lines) * bits / 8;
    const Value pitch = op.given("stride") ? op["stride"].to(u64) * op.type().bits >> 3 : op.constant(u64, leastPitch);
    const auto offset = [&](Value line, Value position) {
        return (linesAreContiguous ? line : position) * pitch + ((linesAreContiguous ? position : line) * bits >> 3);
    };

    const Value lane = op.laneId().to(u64);
    const Pointer first = op.advance(op.address("p"), offset(lane >> 2, (lane & 3) * fragment.run));
    Pieces pieces = {b8.withBits(pieceBits), std::vector<Pointer>(fragment.elements() / perPiece)};
    for (unsigned line = 0; line < fragment.linesPerLane(); ++line)
        for (unsigned turn = 0; turn < fragment.runsPerLine(); ++turn)
            for (unsigned element = 0; element < fragment.run; element += perPiece)
                pieces.pointers[(fragment.indexOf(line, turn) + element) / perPiece] =
                    op.advance(first, offset(lane.like(8 * line), lane.like(4 * fragment.run * turn + element)));
    return pieces;
}

void lowerLoad(Emitter &op) {
    meetWarp(op);
    const Pieces pieces = locate(op);
    Values values;
    for (const Pointer pointer : pieces.pointers)
        values.push_back(op.load(pieces.type, pointer));
    writeFragment(op, "r", values);
}

void lowerStore(Emitter &op) {
    meetWarp(op);
    const Pieces pieces = locate(op);
    const Values values = readFragment(op, "r", pieces.type);
    for (size_t index = 0; index < values.size(); ++index)
        op.store(values[index], pieces.pointers[index]);
}

// The types of D, A, B and C. The forms with f16 factors name only the first and the last.
std::array<Type, 4> typesOf(const Instruction &instruction) {
    if (!instruction.modifier("ctype").empty())
        return {instruction.type(0), f16, f16, instruction.type(1)};
    return {instruction.type(0), instruction.type(1), instruction.type(2), instruction.type(3)};
}

void lowerProduct(Emitter &op) {
    const auto [d, a, b, c] = typesOf(op);
    multiplyMatrices(op, d, a, b, c);
}

constexpr const char *wrongLength = "a vector has the wrong number of registers for this shape and type";

const char *checkMove(const Instruction &instruction) {
    return instruction.length("r") == registersOf(fragmentMoved(instruction)) ? nullptr : wrongLength;
}

const char *checkProduct(const Instruction &instruction) {
    const auto [d, a, b, c] = typesOf(instruction);
    if (a != b)
        return "both factors must have the same type";
    const auto fits = [&](std::string_view operand, Role role, Type type) {
        return instruction.length(operand) == registersOf({role, type, MatrixShape(instruction)});
    };
    const bool sumsFit = fits("c", Role::Accumulator, c) && fits("d", Role::Accumulator, d);
    const bool swapped = MatrixShape(instruction).transposed;
    return sumsFit && fits(swapped ? "b" : "a", Role::A, a) && fits(swapped ? "a" : "b", Role::B, b) ? nullptr
                                                                                                     : wrongLength;
}

// Before PTX 6.3, .aligned was implied.
#define LOAD(matrix, layout, type, storage)                                                                            \
    "wmma.load." matrix ".sync{.aligned}." layout ".shape{.ss}." type " =r[]:" storage ", [p], stride:u32?"
#define STORE(type, storage) "wmma.store.d.sync{.aligned}.layout.shape{.ss}." type " [p], r[]:" storage ", stride:u32?"
#define PRODUCT(layouts, types, storage)                                                                               \
    "wmma.mma.sync{.aligned}." layouts ".shape" types " =d[]:" storage ", a[]:b32, b[]:b32, c[]:" storage

constexpr auto forms = std::to_array<Form>({
    {LOAD("a|b", "layout", "type", "b32"), "type = f16 u8@72 s8@72 bf16@80; shape = k16", 70, lowerLoad, checkMove},
    {LOAD("a|b", "layout", "tf32", "b32"), "shape = m16n16k8", 80, lowerLoad, checkMove},
    {LOAD("a|b|c", "layout", "f64", "f64"), "shape = m8n8k4", 80, lowerLoad, checkMove},
    {LOAD("a", "row", "int4", "b32"), "shape = m8n8k32", 75, lowerLoad, checkMove},
    {LOAD("b", "col", "int4", "b32"), "shape = m8n8k32", 75, lowerLoad, checkMove},
    {LOAD("a", "row", "b1", "b32"), "shape = m8n8k128", 75, lowerLoad, checkMove},
    {LOAD("b", "col", "b1", "b32"), "shape = m8n8k128", 75, lowerLoad, checkMove},
    {LOAD("c", "layout", "f16", "f16x2"), "shape = k16", 70, lowerLoad, checkMove},
    {LOAD("c", "layout", "f32", "f32"), "shape = k16 m16n16k8@80", 70, lowerLoad, checkMove},
    {LOAD("c", "layout", "s32", "s32"), "shape = k16 m8n8k32@75 m8n8k128@75", 72, lowerLoad, checkMove},
    {STORE("f16", "f16x2"), "shape = k16", 70, lowerStore, checkMove},
    {STORE("f32", "f32"), "shape = k16 m16n16k8@80", 70, lowerStore, checkMove},
    {STORE("s32", "s32"), "shape = k16 m8n8k32@75 m8n8k128@75", 72, lowerStore, checkMove},
    {STORE("f64", "f64"), "shape = m8n8k4", 80, lowerStore, checkMove},
    {PRODUCT("layout.layout", ".dtype.ctype", "b32"), "dtype = f16 f32; ctype = f16 f32; shape = k16", 70, lowerProduct,
     checkProduct},
    {PRODUCT("layout.layout", ".dtype.ctype.satfinite", "b32"), "dtype = f16 f32; ctype = f16 f32; shape = k16", 70},
    {PRODUCT("layout.layout", ".f32.bf16.bf16.f32", "f32"), "shape = k16", 80, lowerProduct, checkProduct},
    {PRODUCT("layout.layout", ".f32.tf32.tf32.f32", "f32"), "shape = m16n16k8", 80, lowerProduct, checkProduct},
    {PRODUCT("layout.layout", ".s32.u8|s8.u8|s8.s32{.satfinite}", "s32"), "shape = k16", 72, lowerProduct,
     checkProduct},
    {PRODUCT("row.col", ".s32.int4.int4.s32{.satfinite}", "s32"), "shape = m8n8k32", 75, lowerProduct, checkProduct},
    {PRODUCT("row.col", ".op.popc.s32.b1.b1.s32", "s32"), "op = xor and@80; shape = m8n8k128", 75, lowerProduct,
     checkProduct},
    {"wmma.mma.sync{.aligned}.layout.layout.shape{.rnd}.f64.f64.f64.f64 =d[], a[], b[], c[]",
     "rnd = rn rz rm rp; shape = m8n8k4", 80, lowerProduct, checkProduct},
});

} // namespace

extern const Family wmmaFamily = {
    "Matrix products through memory",
    "layout = row col; ss = global shared shared::cta; k16 = m16n16k16 m8n32k16 m32n8k16; int4 = u4 s4",
    forms,
};

} // namespace microcuda::ptx
