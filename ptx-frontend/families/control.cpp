// Branches, calls, the stack, and the ways for a thread to stop (manual 9.7.12, 9.7.17 and 9.7.19).
#include "ptx-frontend/lowering/calling_convention.h"

#include <llvm/IR/IRBuilder.h>
#include <microcuda/kernel.h>

#include <array>
#include <bit>

namespace microcuda::ptx {
namespace {

void lowerBranch(Emitter &op) {
    op.builder().CreateBr(op.lowering().blockOfLabel(op.parsed().operand("target").index));
}

// An index beyond the list is undefined, so the last target may as well serve for it.
void lowerIndexedBranch(Emitter &op) {
    const FunctionLowering &function = op.lowering();
    const std::vector<uint32_t> &uses = function.body.targetLists[op.parsed().operand("targets").index];
    llvm::SwitchInst *branch = op.builder().CreateSwitch(op["index"].ir(), function.blockOfLabel(uses.back()));
    for (uint32_t index = 0; index + 1 < uses.size(); ++index)
        branch->addCase(op.builder().getInt32(index), function.blockOfLabel(uses[index]));
}

void lowerCall(Emitter &op) { emitCall(op.lowering(), decodeCall(op.parsed())); }
void lowerReturn(Emitter &op) { op.builder().CreateBr(&op.lowering().exit); }

void lowerExit(Emitter &op) {
    if (op.lowering().source.isKernel) {
        lowerReturn(op);
        return;
    }
    op.primitive(Primitive::Exit);
    op.builder().CreateUnreachable();
}

void lowerTrap(Emitter &op) {
    op.primitive(Primitive::Trap, {unsigned{McTrapInstruction}});
    op.builder().CreateUnreachable();
}

void writeLocalAddress(Emitter &op, llvm::Value *pointer) {
    op.write("d",
             Value(op.builder(), op.builder().CreatePtrToInt(pointer, op.builder().getInt32Ty()), u32).to(op.type()));
}

void lowerStackSave(Emitter &op) {
    llvm::IRBuilderBase &builder = op.builder();
    writeLocalAddress(op, builder.CreateIntrinsic(llvm::Intrinsic::stacksave, {builder.getPtrTy(LocalSpace)}, {}));
}

void lowerStackRestore(Emitter &op) { op.builder().CreateStackRestore(op.pointer(op["a"], StateSpace::Local).ir); }

void lowerAlloca(Emitter &op) {
    // A size beyond 32 bits must overflow the stack, not wrap.
    const Value size = min(op["size"], INT32_MAX).to(u32);
    llvm::AllocaInst *memory = op.builder().CreateAlloca(op.builder().getInt8Ty(), LocalSpace, size.ir());
    memory->setAlignment(llvm::Align(std::max<uint64_t>(op.immediate("alignment").value_or(0), 8)));
    writeLocalAddress(op, memory);
}

const char *checkAlloca(const Instruction &instruction) {
    const uint64_t alignment = instruction.immediate("alignment").value_or(8);
    return std::has_single_bit(alignment) && alignment <= 1 << 23
               ? nullptr
               : "the alignment must be a power of two, at most 2^23";
}

// A sleep may last no time at all. But a loop that sleeps is waiting, and the fence tells the code generator so.
void lowerSleep(Emitter &op) { op.builder().CreateFence(llvm::AtomicOrdering::Acquire, llvm::SyncScope::SingleThread); }

void lowerProfilerEvent(Emitter &) {}

constexpr auto forms = std::to_array<Form>({
    {"bra{.uni} @target", "", 10, lowerBranch},
    {"brx.idx{.uni} index, @targets", "", 30, lowerIndexedBranch},
    {"call{.uni} ...", "", 10, lowerCall},
    {"ret{.uni}", "", 10, lowerReturn},
    {"exit", "", 10, lowerExit},
    {"trap", "", 10, lowerTrap},
    {"brkpt", "", 11, lowerTrap},
    {"stacksave.u32|u64 =d", "", 52, lowerStackSave},
    {"stackrestore.u32|u64 a", "", 52, lowerStackRestore},
    {"alloca.u32|u64 =d, size, #alignment:u32?", "", 52, lowerAlloca, checkAlloca},
    {"nanosleep.u32 t", "", 70, lowerSleep},
    {"pmevent{.mask} #a", "", 10, lowerProfilerEvent},
    {"setmaxnreg.* ...", "", 90},
});

} // namespace

extern const Family controlFamily = {"Control flow and the stack", "", forms};

} // namespace microcuda::ptx
