// atom and red (manual 9.7.13.5 and 9.7.13.6). A red is an atom whose result nobody names.
#include "ptx-frontend/lowering/kernel_lowering.h"
#include "ptx-frontend/lowering/memory_access.h"

#include <llvm/IR/IRBuilder.h>

#include <algorithm>
#include <array>

namespace microcuda::ptx {
namespace {

using llvm::AtomicOrdering;
using llvm::AtomicRMWInst;

struct Operation {
    std::string_view name;
    AtomicRMWInst::BinOp ifUnsigned;
    AtomicRMWInst::BinOp ifSigned = ifUnsigned;
};

constexpr auto operations = std::to_array<Operation>({
    {"add", AtomicRMWInst::Add},
    {"and", AtomicRMWInst::And},
    {"or", AtomicRMWInst::Or},
    {"xor", AtomicRMWInst::Xor},
    {"exch", AtomicRMWInst::Xchg},
    {"inc", AtomicRMWInst::UIncWrap},
    {"dec", AtomicRMWInst::UDecWrap},
    {"min", AtomicRMWInst::UMin, AtomicRMWInst::Min},
    {"max", AtomicRMWInst::UMax, AtomicRMWInst::Max},
});

Value readModifyWrite(Emitter &op, AtomicRMWInst::BinOp operation, Pointer pointer, Value operand) {
    llvm::Value *old = op.builder().CreateAtomicRMW(operation, pointer.ir, operand.ir(), llvm::Align(op.type().bytes()),
                                                    orderOf(op, AtomicOrdering::Monotonic));
    return {op.builder(), old, op.type()};
}

void lowerInteger(Emitter &op) {
    const Operation &operation =
        *std::ranges::find_if(operations, [&](const Operation &each) { return op.has(each.name); });
    const Pointer pointer = op.address("a");
    op.write("d",
             readModifyWrite(op, op.type().isSigned() ? operation.ifSigned : operation.ifUnsigned, pointer, op["b"]));
}

void lowerCompareAndSwap(Emitter &op) {
    const AtomicOrdering order = orderOf(op, AtomicOrdering::Monotonic);
    const Pointer pointer = op.address("a");
    const Value expected = op["b"];
    llvm::Value *pair =
        op.builder().CreateAtomicCmpXchg(pointer.ir, expected.ir(), op["c"].ir(), llvm::Align(op.type().bytes()), order,
                                         llvm::AtomicCmpXchgInst::getStrongestFailureOrdering(order));
    op.write("d", {op.builder(), op.builder().CreateExtractValue(pair, 0), op.type()});
}

// A sum that is subnormal is also exact, so flushing after rounding is the same as before.
Value addFlushing(Value a, Value b) {
    const auto flush = [](Value x) { return select((x.as(b32) & 0x7f800000) == 0, x & 0x80000000, x); };
    a = flush(a);
    return flush(a + flush(b));
}

// f32 has more than twice the precision of f16, so rounding twice is harmless.
Value addHalves(Value a, Value b) {
    llvm::IRBuilderBase &builder = a.builder();
    const auto widen = [&](Value x) {
        return Value(builder, callPrimitive(builder, Primitive::HalfToFloat, {x.ir()}), f32);
    };
    Values sums;
    for (unsigned position = 0; position < a.type().bits; position += 16) {
        const Value left = widen(a.field(position, f16));
        const Value sum = left + widen(b.field(position, f16));
        sums.push_back(
            select(sum != sum, 0x7fff, {builder, callPrimitive(builder, Primitive::FloatToHalf, {sum.ir()}), b16}));
    }
    return concatenate(sums);
}

// The hardware flushes subnormals in global memory and keeps them in shared memory, whatever the kind of address.
void lowerAddSingle(Emitter &op) {
    const Pointer pointer = op.address("a");
    const Value operand = op["b"];
    const auto addInShared = [&](Pointer place) { return readModifyWrite(op, AtomicRMWInst::FAdd, place, operand); };
    const auto addInGlobal = [&] { return updateAtomically(op, pointer, operand, "add.ftz", addFlushing); };
    if (op.space() != StateSpace::Generic) {
        op.write("d", op.space() == StateSpace::Shared ? addInShared(pointer) : addInGlobal());
        return;
    }

    llvm::IRBuilderBase &builder = op.builder();
    llvm::BasicBlock *shared = op.lowering().newBlock();
    llvm::BasicBlock *global = op.lowering().newBlock();
    llvm::BasicBlock *after = op.lowering().newBlock();
    builder.CreateCondBr(pointsInto(op, pointer, StateSpace::Shared).ir(), shared, global);
    llvm::PHINode *old = llvm::PHINode::Create(builder.getFloatTy(), 2, "", after);
    for (llvm::BasicBlock *block : {shared, global}) {
        builder.SetInsertPoint(block);
        old->addIncoming((block == shared ? addInShared(pointer) : addInGlobal()).ir(), block);
        builder.CreateBr(after);
    }
    builder.SetInsertPoint(after);
    op.write("d", {builder, old, f32});
}

void lowerAddFloat(Emitter &op) {
    if (op.type() == f32) {
        lowerAddSingle(op);
        return;
    }
    const Pointer pointer = op.address("a");
    op.write("d", op.type() == f64 ? readModifyWrite(op, AtomicRMWInst::FAdd, pointer, op["b"])
                                   : updateAtomically(op, pointer, op["b"], "add", addHalves));
}

constexpr std::string_view lists =
    "sem = relaxed@70 acquire@70 release@70 acq_rel@70; redsem = relaxed@70 release@70; "
    "scope = cta@60 cluster@90 gpu@60 sys@60; space = global shared shared::cta shared::cluster@90; "
    "hint = L2::cache_hint@80; bits = b32 b64@32; ordered = u32 s32 u64@32 s64@32; "
    "float = f32@20 f64@60; half = f16@70 f16x2@60 bf16@90 bf16x2@90";

constexpr auto forms = std::to_array<Form>({
    {"atom{.sem}{.scope}{.space}.add{.hint}.u32|s32|u64 =d, [a], b, policy:b64?", "", 11, lowerInteger,
     checkCachePolicy},
    {"atom{.sem}{.scope}{.space}.min|max{.hint}.ordered =d, [a], b, policy:b64?", "", 11, lowerInteger,
     checkCachePolicy},
    {"atom{.sem}{.scope}{.space}.inc|dec{.hint}.u32 =d, [a], b, policy:b64?", "", 11, lowerInteger, checkCachePolicy},
    {"atom{.sem}{.scope}{.space}.and|or|xor{.hint}.bits =d, [a], b, policy:b64?", "", 11, lowerInteger,
     checkCachePolicy},
    {"atom{.sem}{.scope}{.space}.exch{.hint}.b32|b64|b128@90 =d, [a], b, policy:b64?", "", 11, lowerInteger,
     checkCachePolicy},
    {"atom{.sem}{.scope}{.space}.cas.b16@70|b32|b64|b128@90 =d, [a], b, c", "", 11, lowerCompareAndSwap},
    {"atom{.sem}{.scope}{.space}.add{.hint}.float =d, [a], b, policy:b64?", "", 20, lowerAddFloat, checkCachePolicy},
    {"atom{.sem}{.scope}{.space}.add.noftz{.hint}.half =d, [a], b, policy:b64?", "", 60, lowerAddFloat,
     checkCachePolicy},
    {"atom.v2|v4|v8.* ...", "", 90},
    {"red{.redsem}{.scope}{.space}.add{.hint}.u32|s32|u64 [a], b, policy:b64?", "", 11, lowerInteger, checkCachePolicy},
    {"red{.redsem}{.scope}{.space}.min|max{.hint}.ordered [a], b, policy:b64?", "", 11, lowerInteger, checkCachePolicy},
    {"red{.redsem}{.scope}{.space}.inc|dec{.hint}.u32 [a], b, policy:b64?", "", 11, lowerInteger, checkCachePolicy},
    {"red{.redsem}{.scope}{.space}.and|or|xor{.hint}.bits [a], b, policy:b64?", "", 11, lowerInteger, checkCachePolicy},
    {"red{.redsem}{.scope}{.space}.add{.hint}.float [a], b, policy:b64?", "", 20, lowerAddFloat, checkCachePolicy},
    {"red{.redsem}{.scope}{.space}.add.noftz{.hint}.half [a], b, policy:b64?", "", 60, lowerAddFloat, checkCachePolicy},
    {"red.v2|v4|v8|async.* ...", "", 90},
});

} // namespace

extern const Family atomicFamily = {"Atomics and reductions", lists, forms};

} // namespace microcuda::ptx
