// A function's registers, put into SSA form.
//
// A read takes the value that the current straight line of code has written, or else a placeholder. Once the function
// is complete, each placeholder is resolved by searching back from it. That costs as much as the register's live
// range, where mem2reg costs the whole function for each register: minutes, for a large generated kernel.
#pragma once

#include "ptx-frontend/syntax/statement.h"
#include "ptx-frontend/value.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/MapVector.h>

namespace llvm {
class BasicBlock;
class Function;
class Instruction;
} // namespace llvm

namespace microcuda::ptx {

class RegisterFile {
public:
    explicit RegisterFile(llvm::IRBuilderBase &builder) : builder(builder) {}

    Value read(Register reg);
    void write(Register reg, Value value);
    // For where another path joins, at the start of a block.
    void forget(Register reg) { known.erase(reg.id); }
    void forgetAll() { known.shrink_and_clear(); }
    // The function's entry block must write no register.
    void resolve(llvm::Function &function);

private:
    struct History {
        llvm::SmallVector<std::pair<llvm::BasicBlock *, llvm::Value *>, 1> lastWrites; // one for each block
        llvm::SmallVector<llvm::Instruction *, 1> placeholders;
    };

    llvm::IRBuilderBase &builder;
    llvm::MapVector<uint32_t, History> histories;
    llvm::DenseMap<uint32_t, llvm::Value *> known;
};

} // namespace microcuda::ptx
