// Walks a function's statements: builds its blocks, applies guard predicates, and hands each instruction to its row.
#include "ptx-frontend/check_marks.h"
#include "ptx-frontend/lowering/calling_convention.h"
#include "ptx-frontend/lowering/kernel_lowering.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace microcuda::ptx {
namespace {

llvm::MDNode *describeLocation(llvm::IRBuilderBase &builder, const Statement &statement, const Unit &unit) {
    const auto file = unit.files.find(statement.sourceLine.first);
    const bool hasSource = file != unit.files.end() && statement.sourceLine.second != 0;
    const uint32_t line = hasSource ? statement.sourceLine.second : statement.location.line;
    llvm::LLVMContext &context = builder.getContext();
    return llvm::MDNode::get(context, {llvm::MDString::get(context, hasSource ? file->second : unit.source.name),
                                       llvm::ConstantAsMetadata::get(builder.getInt32(line))});
}

bool isMarked(const llvm::Function &function) { return function.getParent()->getModuleFlag(variableMark) != nullptr; }

void addDetail(llvm::Instruction &instruction, llvm::StringRef text) {
    llvm::LLVMContext &context = instruction.getContext();
    instruction.setMetadata(detailMetadata, llvm::MDNode::get(context, llvm::MDString::get(context, text)));
}

const char *detailOf(const Emitter &op) {
    if (op.opcode() == "mbarrier")
        return mbarrierDetail;
    if (op.opcode() == "barrier" && !op.has("aligned"))
        return unalignedDetail;
    return op.has("volatile") ? volatileDetail : nullptr;
}

// Gives `address`, which is that of `variable`, through a variableMark if the module wants those.
llvm::Value *marked(llvm::IRBuilderBase &builder, llvm::Value *address, const Variable &variable, uint64_t offset) {
    llvm::Function &function = *builder.GetInsertBlock()->getParent();
    if (!isMarked(function) || variable.isKernelParameter)
        return address;
    llvm::Type *wide = builder.getInt64Ty();
    llvm::CallInst *mark = builder.CreateCall(
        function.getParent()->getOrInsertFunction(variableMark, wide, wide, builder.getInt1Ty(), wide, wide),
        {builder.CreateBitOrPointerCast(address, wide), builder.getInt1(variable.space == StateSpace::Shared),
         builder.getInt64(offset), builder.getInt64(variable.isDefined ? variable.size : 0)});
    mark->setDoesNotAccessMemory();
    addDetail(*mark, variable.name);
    return builder.CreateBitOrPointerCast(mark, address->getType());
}

bool mayRunUnguarded(const llvm::Instruction &instruction) {
    return !instruction.mayReadOrWriteMemory() && llvm::isSafeToSpeculativelyExecute(&instruction);
}

} // namespace

FunctionLowering::FunctionLowering(KernelLowering &kernel, const Function &source, llvm::IRBuilderBase &builder)
    : kernel(kernel), source(source), builder(builder), function(*kernel.functions.at(&source)),
      body(parseBody(source, kernel.mnemonics)), entry(*newBlock()), exit(*newBlock()), registers(builder) {}

llvm::BasicBlock *FunctionLowering::newBlock() { return llvm::BasicBlock::Create(builder.getContext(), "", &function); }

void FunctionLowering::lower() {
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
    llvm::BasicBlock *first = builder.GetInsertBlock();
    llvm::Instruction *previous = first->empty() ? nullptr : &first->back();
    llvm::BasicBlock *lastBlock = &function.back();

    Emitter emitter(statement, *this);
    statement.match->row->form->lower(emitter);

    const char *detail = isMarked(function) ? detailOf(emitter) : nullptr;
    const auto annotate = [&](llvm::BasicBlock::iterator from, llvm::BasicBlock &block) {
        for (llvm::Instruction &instruction : llvm::make_range(from, block.end())) {
            if (!instruction.mayReadOrWriteMemory())
                continue;
            instruction.setMetadata(locationMetadata, describeLocation(builder, statement, *source.unit));
            if (detail)
                addDetail(instruction, detail);
        }
    };
    annotate(previous ? std::next(previous->getIterator()) : first->begin(), *first);
    for (llvm::BasicBlock &added : llvm::make_range(std::next(lastBlock->getIterator()), function.end()))
        annotate(added.begin(), added);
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
        llvm::Value *address =
            builder.CreatePtrAdd(callPrimitive(builder, base, {}), builder.getInt64(variable.offset));
        return marked(builder, address, variable, variable.offset);
    }
    llvm::Value *&slot = frame[&variable];
    if (!slot)
        slot = new llvm::AllocaInst(llvm::ArrayType::get(builder.getInt8Ty(), variable.size), LocalSpace, nullptr,
                                    llvm::Align(variable.alignment), "", entry.begin());
    return slot;
}

// Addresses in every space but the global one are offsets, and so survive being cut to 32 bits.
Value FunctionLowering::addressOf(const Symbol &symbol) {
    const auto constant = [&](uint64_t number) { return Value(number).typed(builder, u64); };
    const Variable *variable = symbol.resolved().asVariable();
    if (!variable)
        return constant(symbol.resolved().asFunction()->address);
    const auto at = [&](uint64_t offset) {
        return Value(builder, marked(builder, builder.getInt64(offset), *variable, offset), u64);
    };
    if (variable->space == StateSpace::Shared)
        return at(kernel.reach.sharedOffsets.at(variable));
    if (variable->space == StateSpace::Constant || variable->isKernelParameter)
        return at(variable->offset);
    const Type type = variable->space == StateSpace::Global ? u64 : u32;
    return Value(builder, builder.CreatePtrToInt(pointerTo(*variable), irType(builder, type)), type).to(u64);
}

} // namespace microcuda::ptx
