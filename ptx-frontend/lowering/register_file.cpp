#include "ptx-frontend/lowering/kernel_lowering.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

namespace microcuda::ptx {

llvm::AllocaInst *RegisterFile::slotOf(Register reg) {
    llvm::AllocaInst *&slot = slots[reg.id];
    if (!slot) {
        // A register starts as zero: lanes that never set it must not poison a shuffle or a select.
        llvm::IRBuilder<> atEntry(&entry, entry.begin());
        slot = atEntry.CreateAlloca(irType(builder, reg.type));
        atEntry.CreateStore(llvm::Constant::getNullValue(slot->getAllocatedType()), slot);
    }
    return slot;
}

Value RegisterFile::read(Register reg) {
    llvm::Value *value = known.lookup(reg.id);
    return {builder, value ? value : builder.CreateLoad(irType(builder, reg.type), slotOf(reg)), reg.type};
}

void RegisterFile::write(Register reg, Value value) {
    builder.CreateStore(value.ir(), slotOf(reg));
    known[reg.id] = value.ir();
}

void RegisterFile::promote() {
    std::vector<llvm::AllocaInst *> loaded;
    for (llvm::AllocaInst *slot : llvm::make_second_range(slots)) {
        if (llvm::any_of(slot->users(), llvm::IsaPred<llvm::LoadInst>)) {
            loaded.push_back(slot);
            continue;
        }
        while (!slot->use_empty())
            slot->user_back()->eraseFromParent();
        slot->eraseFromParent();
    }
    llvm::DominatorTree dominators(*entry.getParent());
    llvm::PromoteMemToReg(loaded, dominators);
}

} // namespace microcuda::ptx
