#include "ptx-frontend/lowering/register_file.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

namespace microcuda::ptx {

Value RegisterFile::read(Register reg) {
    if (llvm::Value *value = known.lookup(reg.id))
        return {builder, value, reg.type};
    llvm::Value *placeholder = builder.CreateFreeze(llvm::PoisonValue::get(irType(builder, reg.type)));
    histories[reg.id].placeholders.push_back(llvm::cast<llvm::Instruction>(placeholder));
    return {builder, placeholder, reg.type};
}

void RegisterFile::write(Register reg, Value value) {
    auto &writes = histories[reg.id].lastWrites;
    if (writes.empty() || writes.back().first != builder.GetInsertBlock())
        writes.emplace_back(builder.GetInsertBlock(), nullptr);
    writes.back().second = known[reg.id] = value.ir();
}

void RegisterFile::resolve(llvm::Function &function) {
    const llvm::DominatorTree dominators(function);
    // What was written may itself be a placeholder, so none is replaced until all are resolved.
    std::vector<std::pair<llvm::Instruction *, llvm::WeakTrackingVH>> resolved;
    llvm::SSAUpdater updater;
    for (const auto &[writes, placeholders] : llvm::make_second_range(histories)) {
        if (placeholders.empty())
            continue;
        // A register starts as zero: lanes that never set it must not poison a shuffle or a select.
        llvm::Constant *zero = llvm::Constant::getNullValue(placeholders.front()->getType());
        updater.Initialize(zero->getType(), "");
        updater.AddAvailableValue(&function.getEntryBlock(), zero);
        for (const auto &[block, value] : writes)
            updater.AddAvailableValue(block, value);

        for (llvm::Instruction *placeholder : placeholders) {
            llvm::BasicBlock *block = placeholder->getParent();
            if (writes.empty() || !dominators.isReachableFromEntry(block))
                resolved.emplace_back(placeholder, zero);
            else if (writes.size() == 1 && dominators.properlyDominates(writes.front().first, block))
                resolved.emplace_back(placeholder, writes.front().second);
            else
                resolved.emplace_back(placeholder, updater.GetValueInMiddleOfBlock(block));
        }
    }
    for (const auto &[placeholder, value] : resolved) {
        placeholder->replaceAllUsesWith(value);
        placeholder->eraseFromParent();
    }
}

} // namespace microcuda::ptx
