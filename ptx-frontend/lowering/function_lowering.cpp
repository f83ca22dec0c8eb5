// Walks a function's statements: builds its blocks, applies guard predicates, and hands each instruction to its row.
#include "ptx-frontend/lowering/calling_convention.h"
#include "ptx-frontend/lowering/kernel_lowering.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace microcuda::ptx {
namespace {

bool mayRunUnguarded(const llvm::Instruction &instruction) {
    return !instruction.mayReadOrWriteMemory() && llvm::isSafeToSpeculativelyExecute(&instruction);
}

} // namespace

FunctionLowering::FunctionLowering(KernelLowering &kernel, const Function &source, llvm::IRBuilderBase &builder)
    : kernel(kernel), source(source), builder(builder), function(*kernel.functions.at(&source)),
      body(parseBody(source, kernel.mnemonics)), entry(*newBlock()), exit(*newBlock()), registers(builder) {}

llvm::BasicBlock *FunctionLowering::newBlock() { return llvm::BasicBlock::Create(builder.getContext(), "", &function); }

void FunctionLowering::lower() {
    if (kernel.isMarked)
        marker.emplace(source);
    for (const uint32_t index : body.labelUses)
        if (!labelled.contains(index))
            labelled[index] = newBlock();

    builder.SetInsertPoint(&entry);
    enter(newBlock());
    if (!source.isKernel)
        receiveArguments(*this);
    commitWrites();
    for (uint32_t index = 0; index <= body.statements.size(); ++index) {
        if (llvm::BasicBlock *block = labelled.lookup(index))
            enter(block);
        if (index < body.statements.size() && isFallingThrough)
            lowerStatement(body.statements[index]);
    }
    enter(&exit);
    returnResults(*this);

    registers.resolve(function);
    llvm::EliminateUnreachableBlocks(function);
}

// Blocks keep the order of the text.
void FunctionLowering::enter(llvm::BasicBlock *block) {
    if (std::exchange(isFallingThrough, true))
        builder.CreateBr(block);
    if (block != &function.back())
        block->moveAfter(&function.back());
    builder.SetInsertPoint(block);
    registers.forgetAll();
}

void FunctionLowering::lowerStatement(const Statement &statement) {
    if (statement.guard) {
        lowerGuarded(statement);
        return;
    }
    emit(statement);
    commitWrites();
    isFallingThrough = !builder.GetInsertBlock()->getTerminator();
}

// The instruction is emitted in a block of its own. What it turns out to be decides how that block is joined.
void FunctionLowering::lowerGuarded(const Statement &statement) {
    const Value guard = registers.read(*statement.guard);
    const auto guarded = [&](auto *ifRun, auto *ifSkipped) {
        return statement.isGuardNegated ? std::pair(ifSkipped, ifRun) : std::pair(ifRun, ifSkipped);
    };
    llvm::BasicBlock *before = builder.GetInsertBlock();
    llvm::BasicBlock *taken = newBlock();
    builder.SetInsertPoint(taken);
    emit(statement);

    if (builder.GetInsertBlock() == taken && llvm::all_of(*taken, mayRunUnguarded)) {
        before->splice(before->end(), taken);
        taken->eraseFromParent();
        builder.SetInsertPoint(before);
        for (auto &[reg, value] : pendingWrites) {
            const auto [ifTrue, ifFalse] = guarded(value.ir(), registers.read(reg).ir());
            value = {builder, builder.CreateSelect(guard.ir(), ifTrue, ifFalse), reg.type};
        }
        commitWrites();
        return;
    }

    for (const auto &[reg, value] : std::exchange(pendingWrites, {})) {
        registers.write(reg, value);
        registers.forget(reg);
    }
    llvm::BasicBlock *after = newBlock();
    const bool rejoins = !builder.GetInsertBlock()->getTerminator();
    if (rejoins)
        builder.CreateBr(after);
    else if (llvm::BasicBlock *target = taken->getSingleSuccessor(); target && taken->size() == 1)
        std::exchange(taken, target)->eraseFromParent();

    builder.SetInsertPoint(before);
    const auto [ifTrue, ifFalse] = guarded(taken, after);
    llvm::Instruction *branch = builder.CreateCondBr(guard.ir(), ifTrue, ifFalse);
    if (rejoins)
        branch->setMetadata(guardMetadata, llvm::MDNode::get(builder.getContext(), {}));
    builder.SetInsertPoint(after);
}

void FunctionLowering::emit(const Statement &statement) {
    Emitter emitter(statement, *this);
    const auto lower = [&] { statement.match->row->form->lower(emitter); };
    marker ? marker->markStatement(emitter, lower) : lower();
}

llvm::Value *FunctionLowering::marked(llvm::Value *address, const Variable &variable) {
    return marker && variable.space != StateSpace::Parameter ? Marker::markVariable(builder, address, variable)
                                                             : address;
}

void FunctionLowering::commitWrites() {
    for (const auto &[reg, value] : pendingWrites)
        registers.write(reg, value);
    pendingWrites.clear();
}

llvm::Value *FunctionLowering::pointerTo(const Variable &declared) {
    const Variable &variable = *declared.resolved().asVariable();
    if (variable.space == StateSpace::Shared)
        return builder.CreateIntToPtr(addressOf(variable).to(u32).ir(), builder.getPtrTy(SharedSpace));
    if (variable.space < StateSpace::Shared || variable.isKernelParameter) {
        const Primitive base = variable.isKernelParameter ? Primitive::Parameters : Primitive::ModuleData;
        return marked(builder.CreatePtrAdd(callPrimitive(builder, base, {}), builder.getInt64(variable.offset)),
                      variable);
    }
    llvm::Value *&slot = frame[&variable];
    if (!slot)
        slot = new llvm::AllocaInst(llvm::ArrayType::get(builder.getInt8Ty(), variable.size), LocalSpace, nullptr,
                                    llvm::Align(variable.alignment), "", entry.begin());
    return marked(slot, variable);
}

// Addresses in every space but the global one are offsets, and so survive being cut to 32 bits.
Value FunctionLowering::addressOf(const Symbol &symbol) {
    const auto constant = [&](uint64_t number) { return Value(number).typed(builder, u64); };
    const Variable *variable = symbol.resolved().asVariable();
    if (!variable)
        return constant(symbol.resolved().asFunction()->address);
    const auto at = [&](uint64_t offset) { return Value(builder, marked(builder.getInt64(offset), *variable), u64); };
    if (variable->space == StateSpace::Shared)
        return at(kernel.reach.sharedOffsets.at(variable));
    if (variable->space == StateSpace::Constant || variable->isKernelParameter)
        return at(variable->offset);
    const Type type = variable->space == StateSpace::Global ? u64 : u32;
    return Value(builder, builder.CreatePtrToInt(pointerTo(*variable), irType(builder, type)), type).to(u64);
}

} // namespace microcuda::ptx
