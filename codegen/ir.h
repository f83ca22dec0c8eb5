// Small conveniences over LLVM's IR that several stages share.
#pragma once

#include "pack/description.h"
#include "ptx-frontend/thread_ir.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <vector>

namespace microcuda::codegen {

// The code generator is written in LLVM's vocabulary throughout.
using namespace llvm;
using ptx::Primitive;
using ptx::primitiveOf;

// A list that stays valid while the function is rewritten.
template <class Kind = Instruction>
std::vector<Kind *> instructionsOf(Function &function) {
    std::vector<Kind *> found;
    for (Instruction &instruction : instructions(function))
        if (auto *match = dyn_cast<Kind>(&instruction))
            found.push_back(match);
    return found;
}

inline void replace(Instruction *instruction, Value *replacement) {
    if (!instruction->use_empty())
        instruction->replaceAllUsesWith(replacement);
    instruction->eraseFromParent();
}

inline uint64_t constantOperand(const CallInst &call, unsigned index) {
    return cast<ConstantInt>(call.getArgOperand(index))->getZExtValue();
}

inline Value *offsetBy(IRBuilderBase &builder, Value *pointer, int64_t bytes) {
    return bytes == 0 ? pointer : builder.CreatePtrAdd(pointer, builder.getInt64(bytes));
}

// Reads a field of one of the structures in <microcuda/kernel.h> that stay the same while a block runs.
inline LoadInst *loadField(IRBuilderBase &builder, Type *type, Value *structure, size_t offset) {
    LoadInst *load = builder.CreateLoad(type, offsetBy(builder, structure, offset));
    load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(builder.getContext(), {}));
    return load;
}

// These too are for a function whose first argument is the launch. What the class fixes is a constant.
Value *readGridSize(IRBuilderBase &builder, unsigned axis);
Value *readBlockSize(IRBuilderBase &builder, const BlockClass &blocks, unsigned axis);

// Calls the member of McServices at offset `service`, from a function whose first arguments are the launch and the
// frame. The frame goes before `operands`.
CallInst *callService(IRBuilderBase &builder, size_t service, Type *result, ArrayRef<Value *> operands);

// Turns constant expressions into instructions, where a stage can see and rewrite them.
void expandConstantExpressions(Function &function);

// A variable that mem2reg will promote.
inline AllocaInst *createVariable(Function &function, Type *type) {
    return IRBuilder<>(&function.getEntryBlock(), function.getEntryBlock().begin()).CreateAlloca(type);
}

// The operand that says where a load, store or atomic operation goes; null for any other instruction.
inline Use *addressOperand(Instruction &instruction) {
    if (isa<StoreInst>(instruction))
        return &instruction.getOperandUse(StoreInst::getPointerOperandIndex());
    return isa<LoadInst, AtomicRMWInst, AtomicCmpXchgInst>(instruction) ? &instruction.getOperandUse(0) : nullptr;
}

inline bool accesses(Instruction &instruction, ptx::AddressSpace space) {
    const Use *address = addressOperand(instruction);
    return address && address->get()->getType()->getPointerAddressSpace() == space;
}

// The bytes that a load or a store moves.
inline int64_t sizeOf(Instruction &access) {
    return access.getDataLayout().getTypeStoreSize(getLoadStoreType(&access));
}

// Asks for the line at `address`, to be read, into the second-level cache, or the first.
void createPrefetch(IRBuilderBase &builder, Value *address, bool isWantedSoon = false);
bool isPrefetch(const Instruction &instruction);

// Widening holds a pointer as an integer of its size.
Type *withoutPointers(Type *type, const DataLayout &layout);

// The opcode that the shape rules and widening go by: an `or` of disjoint bits is an `add`, and pointer casts are
// `zext`, `trunc` or, if they keep the width, `freeze`.
unsigned effectiveOpcode(const Instruction &instruction);

// The operand that changes nothing, for the operations whose order does not matter.
std::optional<APInt> identityOf(const AtomicRMWInst &atomic);

// A pointer, as a value and a constant added to it. Accesses that share the value share its arithmetic.
struct Displaced {
    Value *value;
    int64_t bytes;
};
Displaced splitDisplacement(Value *pointer);

// Whether `value` loads a field of the launch, a parameter or a constant, from a fixed place. That is safe anywhere.
bool readsLaunch(Value *value);

} // namespace microcuda::codegen
