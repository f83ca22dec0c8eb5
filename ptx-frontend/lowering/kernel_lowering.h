// The state of lowering one kernel, and each function that it reaches, to per-thread IR. Only the families that deal
// with memory and control flow need more of it than emitter.h shows.
#pragma once

#include "ptx-frontend/emitter.h"
#include "ptx-frontend/lowering/marking.h"
#include "ptx-frontend/lowering/register_file.h"
#include "ptx-frontend/syntax/body.h"

namespace microcuda::ptx {

// Marks a branch that only skips one guarded instruction. ptxas keeps such an instruction in its basic block.
constexpr const char *guardMetadata = "mc.guard";

struct KernelLowering {
    const Program &program;
    const Reach &reach;
    const bool isMarked; // see check_marks.h
    llvm::DenseMap<const Function *, llvm::Function *> functions;
    MnemonicCache mnemonics;
};

class FunctionLowering {
public:
    FunctionLowering(KernelLowering &kernel, const Function &source, llvm::IRBuilderBase &builder);

    void lower();

    // The value is of `reg`'s type. It is stored when the statement ends.
    void queueWrite(Register reg, Value value) { pendingWrites.emplace_back(reg, value); }
    // Where a variable is, as a pointer of the IR and as the u64 address that PTX sees in its state space.
    llvm::Value *pointerTo(const Variable &variable);
    Value addressOf(const Symbol &symbol);

    llvm::BasicBlock *newBlock();
    llvm::BasicBlock *blockOfLabel(uint32_t use) const { return labelled.lookup(body.labelUses[use]); }

    KernelLowering &kernel;
    const Function &source;
    llvm::IRBuilderBase &builder;
    llvm::Function &function;
    const Body body;
    llvm::BasicBlock &entry; // holds the allocas
    llvm::BasicBlock &exit;
    RegisterFile registers;
    // The variables that are in the local space: .local, and .param other than a kernel's.
    llvm::DenseMap<const Variable *, llvm::Value *> frame;

private:
    void enter(llvm::BasicBlock *block);
    void lowerStatement(const Statement &statement);
    void lowerGuarded(const Statement &statement);
    void emit(const Statement &statement);
    llvm::Value *marked(llvm::Value *address, const Variable &variable);
    void commitWrites();

    std::optional<Marker> marker;
    llvm::DenseMap<uint32_t, llvm::BasicBlock *> labelled; // by the index of its first statement
    std::vector<std::pair<Register, Value>> pendingWrites;
    bool isFallingThrough = true; // false between a jump and the next label, where nothing can run
};

} // namespace microcuda::ptx
