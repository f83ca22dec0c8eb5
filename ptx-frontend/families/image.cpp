// Texture and surface instructions. Each becomes one call of the driver's sampler for the whole warp, in the form
// that <microcuda/image.h> gives: the format is known only at run time, and a general sampler inlined at every
// instruction would take far too long to compile.
#include "ptx-frontend/emitter.h"

#include <llvm/IR/IRBuilder.h>
#include <microcuda/image.h>

#include <algorithm>
#include <array>
#include <bit>

namespace microcuda::ptx {
namespace {

// Each list is in the order of its enumeration in <microcuda/image.h>.
constexpr std::string_view channels[] = {"r", "g", "b", "a"};
constexpr std::string_view reductions[] = {"add", "min", "max", "and", "or"};
constexpr std::string_view queries[] = {"width",
                                        "height",
                                        "depth",
                                        "",
                                        "channel_data_type",
                                        "channel_order",
                                        "array_size",
                                        "memory_layout",
                                        "normalized_coords",
                                        "num_mipmap_levels",
                                        "num_samples",
                                        "filter_mode",
                                        "addr_mode_0",
                                        "addr_mode_1",
                                        "addr_mode_2"};

uint8_t positionIn(std::span<const std::string_view> names, std::string_view name) {
    return static_cast<uint8_t>(std::ranges::find(names, name) - names.begin());
}

uint8_t geometryOf(const Instruction &op) {
    const std::string_view name = op.modifier("geom");
    const int axes = name.ends_with("cube") ? McImageCube : name[name.find('d') - 1] - '0';
    return axes | (name.starts_with('a') ? McImageLayered : 0);
}

unsigned axisCount(const Instruction &op) { return geometryOf(op) & McImageAxes; }
unsigned coordinateCount(const Instruction &op) { return axisCount(op) + ((geometryOf(op) & McImageLayered) != 0); }

// Vectors may be longer than they need be, since PTX has none of three elements.
void appendRows(Values &rows, Emitter &op, std::string_view operand, unsigned count) {
    if (!op.given(operand))
        return;
    const Values elements = op.readVector(operand);
    for (unsigned i = 0; i < count; ++i)
        rows.push_back(elements[i].as(b32));
}

Values callSampler(Emitter &op, McImageOperation operation, const Values &rows) {
    llvm::IRBuilderBase &builder = op.builder();
    std::vector<llvm::Value *> operands = {builder.getInt32(std::bit_cast<uint32_t>(operation)), op["a"].ir()};
    for (const Value &row : rows)
        operands.push_back(row.ir());
    llvm::Value *call = callPrimitive(builder, Primitive::ImageCall, operands);
    Values results;
    for (unsigned i = 0; i < 4; ++i)
        results.emplace_back(builder, builder.CreateExtractValue(call, i), b32);
    return results;
}

void lowerFetch(Emitter &op) {
    McImageOperation operation = {McImageSample, geometryOf(op), 0, 0};
    if (op.opcode() == "tld4")
        operation = {McImageGather, operation.geometry, positionIn(channels, op.modifier("comp")), 0};
    else if (op.has("level"))
        operation.action = McImageSampleLevel;
    else if (op.has("grad"))
        operation.action = McImageSampleGradient;
    const bool isHalf = op.type(0).isFloat() && !op.type(0).isNativeFloat();
    operation.flags = (op.type(1) == s32 ? McImageIntegerCoordinates : 0) | (op.given("e") ? McImageOffsets : 0) |
                      (isHalf ? McImageHalfResults : 0);

    Values rows;
    appendRows(rows, op, "c", coordinateCount(op));
    if (op.given("lod"))
        rows.push_back(op["lod"].as(b32));
    for (const std::string_view operand : {"dx", "dy", "e"})
        appendRows(rows, op, operand, axisCount(op));

    Values results = callSampler(op, operation, rows);
    if (isHalf) {
        for (Value &result : results)
            result = result.to(b16);
        results = split(concatenate(results), op.type(0).asBits());
    }
    op.writeVector("d", results);
    if (op.given("p"))
        op.write("p", op.constant(pred, 1)); // there are no sparse arrays, so every texel is resident
}

void lowerQuery(Emitter &op) {
    const bool ofTexture = op.opcode() == "txq";
    const uint8_t action = ofTexture ? McImageQueryTexture : McImageQuerySurface;
    Values rows;
    if (ofTexture)
        rows.push_back(op.given("lod") ? op["lod"] : op.constant(b32, 0));
    op.write("d", callSampler(op, {action, 0, positionIn(queries, op.modifier("query")), 0}, rows)[0]);
}

void lowerTypeTest(Emitter &op) {
    if (op.has("samplerref"))
        return op.write("d", op.constant(pred, 0)); // the driver makes no samplers
    const uint8_t action = op.has("texref") ? McImageQueryTexture : McImageQuerySurface;
    op.write("d", callSampler(op, {action, 0, McImageExists, 0}, {op.constant(b32, 0)})[0] != 0);
}

Values accessSurface(Emitter &op, McImageAction action, unsigned detail, const Values &words = {}, unsigned flags = 0) {
    Values rows;
    appendRows(rows, op, "c", coordinateCount(op));
    rows.insert(rows.end(), words.begin(), words.end());
    flags |= (op.has("clamp") ? McImageClamp : 0) | (op.has("zero") ? McImageZero : 0);
    return callSampler(
        op, {static_cast<uint8_t>(action), geometryOf(op), static_cast<uint8_t>(detail), static_cast<uint8_t>(flags)},
        rows);
}

// The bits of `parts` in elements of another width, with zeros or nothing at the end to make up `count` of them.
Values regroup(Emitter &op, const Values &parts, Type element, unsigned count) {
    Values result;
    const unsigned width = parts[0].type().bits;
    for (unsigned i = 0; i < count; ++i) {
        const unsigned first = i * element.bits / width;
        if (first >= parts.size()) {
            result.push_back(op.constant(element, 0));
        } else if (element.bits <= width) {
            result.push_back(parts[first].as(parts[first].type().asBits()).field(i * element.bits % width, element));
        } else {
            const size_t taken = std::min<size_t>(element.bits / width, parts.size() - first);
            result.push_back(concatenate(std::span(parts).subspan(first, taken)).to(element));
        }
    }
    return result;
}

void lowerLoad(Emitter &op) {
    const Values words = accessSurface(op, McImageLoad, op.length("d") * op.type().bytes());
    op.writeVector("d", regroup(op, words, op.type(), op.length("d")));
}

void lowerStore(Emitter &op) {
    const unsigned bytes = op.length("v") * op.type().bytes();
    if (op.has("p"))
        accessSurface(op, McImageStoreFormatted, 0, regroup(op, op.readVector("v"), b32, 4));
    else
        accessSurface(op, McImageStore, bytes, regroup(op, op.readVector("v"), b32, (bytes + 3) / 4));
}

void lowerReduction(Emitter &op) {
    const unsigned flags = (op.type().bits == 64 ? McImageWide : 0) | (op.type().isSigned() ? McImageSigned : 0) |
                           (op.has("p") ? McImageFormatted : 0);
    accessSurface(op, McImageReduce, positionIn(reductions, op.modifier("op")),
                  regroup(op, {op["v"]}, b32, op.type().bits / 32), flags);
}

const char *checkLengths(const Instruction &op) {
    if (op.length("c") < coordinateCount(op))
        return "the geometry needs more coordinates";
    for (const std::string_view operand : {"dx", "dy", "e"})
        if (op.given(operand) && op.length(operand) < axisCount(op))
            return "gradients and offsets need an element for each axis of the geometry";
    return nullptr;
}

const char *checkFetch(const Instruction &op) {
    if (op.modifier("geom").ends_with("cube") && (op.type(1) != f32 || op.given("e")))
        return "a cubemap takes .f32 coordinates and no offsets";
    if (op.has("v2") != (op.type(0) == f16x2))
        return "the destination is .v2 for .f16x2, and .v4 for every other type";
    return checkLengths(op);
}

const char *checkAccess(const Instruction &op) {
    return op.has("v4") && op.has("b64") ? "a vector may not exceed 128 bits" : checkLengths(op);
}

// A layer is an integer whatever the other coordinates are, so coordinates are untyped.
constexpr auto forms = std::to_array<Form>({
    {"tex{.base}.geom.vec.dtype.ctype =d[vec]|p, [a, c[1|2|4]:b32], e[1|2|4]:s32?", "", 10, lowerFetch, checkFetch},
    {"tex.level.geom.vec.dtype.ctype =d[vec]|p, [a, c[1|2|4]:b32], lod:ctype, e[1|2|4]:s32?", "", 20, lowerFetch,
     checkFetch},
    {"tex.grad.geom.vec.dtype.ctype =d[vec]|p, [a, c[1|2|4]:b32], dx[1|2|4]:f32, dy[1|2|4]:f32, e[1|2|4]:s32?", "", 20,
     lowerFetch, checkFetch},
    {"tld4.comp.geom.v4.dtype.f32 =d[4]|p, [a, c[2|4]:b32], e[2]:s32?",
     "comp = r g b a; geom = 2d a2d cube acube; dtype = u32 s32 f32", 20, lowerFetch, checkFetch},
    // Depth comparison, separate samplers and multisampling, none of which the driver API can set up.
    {"tex{.base}.geom.vec.dtype.ctype =d[vec]|p, [a, b:u64?, c[1|2|4]:b32], e[1|2|4]:s32?, f:f32?",
     "geom = 1d 2d 3d a1d a2d cube acube 2dms a2dms", 10, nullptr, checkFetch},
    {"tex.level.geom.vec.dtype.ctype =d[vec]|p, [a, b:u64?, c[1|2|4]:b32], lod:ctype, e[1|2|4]:s32?, f:f32?", "", 20,
     nullptr, checkFetch},
    {"tex.grad.geom.vec.dtype.ctype =d[vec]|p, [a, b:u64?, c[1|2|4]:b32], dx[1|2|4]:f32, dy[1|2|4]:f32, e[1|2|4]:s32?, "
     "f:f32?",
     "", 20, nullptr, checkFetch},
    {"tld4.comp.geom.v4.dtype.f32 =d[4]|p, [a, b:u64?, c[2|4]:b32], e[2]:s32?, f:f32?",
     "comp = r g b a; geom = 2d a2d cube acube; dtype = u32 s32 f32", 20, nullptr, checkFetch},

    {"txq.query.b32 =d, [a]",
     "query = sizes channel_data_type channel_order normalized_coords array_size num_mipmap_levels num_samples "
     "filter_mode addr_mode_0 addr_mode_1 addr_mode_2",
     10, lowerQuery},
    {"txq.level.query.b32 =d, [a], lod", "query = sizes", 30, lowerQuery},
    {"txq.force_unnormalized_coords.b32 =d, [a]", ""},
    {"suq.query.b32 =d, [a]", "query = sizes channel_data_type channel_order array_size memory_layout", 10, lowerQuery},
    {"istypep.texref|samplerref|surfref =d:pred, a:u64", "", 30, lowerTypeTest},

    {"suld.b.geom{.cop}{.vec}.bits.bounds =~d[vec], [a, c[1|2|4]:s32]", "geom = flat; cop = ca cg cs cv", 10, lowerLoad,
     checkAccess},
    {"sust.b.geom{.cop}{.vec}.bits.bounds [a, c[1|2|4]:s32], ~v[vec]", "geom = flat; cop = wb cg cs wt", 10, lowerStore,
     checkAccess},
    {"sust.p.geom{.cop}{.vec}.b32.bounds [a, c[1|2|4]:s32], v[vec]", "geom = flat; cop = wb cg cs wt", 20, lowerStore,
     checkAccess},
    {"sured.b.op.geom.u32|s32|u64.bounds [a, c[1|2|4]:s32], v", "op = add min max; geom = 1d 2d 3d", 20, lowerReduction,
     checkLengths},
    {"sured.b.op.geom.s64.bounds [a, c[1|2|4]:s32], v", "op = min max; geom = 1d 2d 3d", 50, lowerReduction,
     checkLengths},
    {"sured.b.op.geom.b32.bounds [a, c[1|2|4]:s32], v", "op = and or; geom = 1d 2d 3d", 20, lowerReduction,
     checkLengths},
    {"sured.p.op.geom.b32.bounds [a, c[1|2|4]:s32], v", "op = add min max and or; geom = 1d 2d 3d", 20, lowerReduction,
     checkLengths},
    {"sured.p.op.geom.b64.bounds [a, c[1|2|4]:s32], v", "op = min max; geom = 1d 2d 3d", 50, lowerReduction,
     checkLengths},
});

constexpr std::string_view lists = "flat = 1d 2d 3d a1d a2d; geom = flat cube acube; vec = v2 v4; ctype = s32 f32; "
                                   "dtype = u32 s32 f32 f16@53 f16x2@53; sizes = width height depth; "
                                   "bits = b8 b16 b32 b64; bounds = trap clamp zero";

} // namespace

extern const Family imageFamily = {"Textures and surfaces", lists, forms};

} // namespace microcuda::ptx
